# Libraries that stand in for CUDA's and ROCm's. They share nothing with the product, whose declarations they test.
function(omnum_add_stand_in name vendor)
  add_library(${name} MODULE ${ARGN})
  target_compile_definitions(${name} PRIVATE STAND_IN_ROCM=${vendor} STAND_IN_CXX="${CMAKE_CXX_COMPILER}"
                                             STAND_IN_SHIM="${CMAKE_CURRENT_SOURCE_DIR}/shim.cu")
  target_link_libraries(${name} PRIVATE stand_in_machine)
endfunction()

set(CMAKE_CXX_VISIBILITY_PRESET default)
add_library(stand_in_machine SHARED machine.cpp module.cpp)
# A fortified longjmp refuses to change stacks.
target_compile_options(stand_in_machine PUBLIC -O1 -Wall -Wextra -U_FORTIFY_SOURCE $<$<BOOL:${OMNUM_WERROR}>:-Werror>)
target_link_libraries(stand_in_machine PRIVATE ${CMAKE_DL_LIBS})

# The number is ROCm's major version, or 0 for CUDA.
omnum_add_stand_in(stand_in_cuda 0 driver.cpp)
omnum_add_stand_in(stand_in_nvrtc 0 compiler.cpp)
omnum_add_stand_in(stand_in_cublas 0 blas.cpp)
omnum_add_stand_in(stand_in_cufft 0 fft.cpp)
omnum_add_stand_in(stand_in_amdhip5 5 driver.cpp compiler.cpp)
omnum_add_stand_in(stand_in_amdhip 6 driver.cpp)
omnum_add_stand_in(stand_in_hiprtc 6 compiler.cpp)
omnum_add_stand_in(stand_in_rocblas 6 blas.cpp)
omnum_add_stand_in(stand_in_hipfft 6 fft.cpp)
omnum_add_stand_in(stand_in_opencl_layer 0 opencl_layer.cpp)
