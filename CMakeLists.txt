cmake_minimum_required(VERSION 3.21)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
if(CMAKE_SYSTEM_NAME MATCHES Darwin OR (CMAKE_HOST_APPLE AND NOT CMAKE_TOOLCHAIN_FILE))
  message(FATAL_ERROR "omnum has not been ported to macOS. It runs on Linux and on Windows.")
endif()
project(omnum VERSION ${version} LANGUAGES CXX)
if(NOT CMAKE_SYSTEM_NAME MATCHES "^(Linux|Windows)$")
  message(FATAL_ERROR "omnum has not been ported to ${CMAKE_SYSTEM_NAME}. It runs on Linux and on Windows.")
endif()

option(OMNUM_PYTHON "Build the Python extension" OFF)
option(OMNUM_TESTS "Build the C++ tests and the test-only device" OFF)
option(OMNUM_TEST_HOOKS "Let tests change the extension's settings while it runs; OMNUM_TESTS implies it" OFF)
option(OMNUM_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Sleef.cmake)
find_package(Threads REQUIRED)

add_library(omnum_options INTERFACE)
target_include_directories(omnum_options INTERFACE src)
include(cmake/${CMAKE_SYSTEM_NAME}.cmake)
# Every operation rounds on its own: a contracted multiply and add would change results.
target_compile_options(omnum_options INTERFACE -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
                       $<$<BOOL:${OMNUM_WERROR}>:-Werror>)
# GCC 12 sees an overlap in std::string's own insert.
target_compile_options(omnum_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# GCC clears and copies a structure of a few hundred bytes with `rep`, which takes a tenth of a small call to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(omnum_options INTERFACE -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign
                         -mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
# Clang sees a deprecated call in the std::stable_sort of GCC 12's library. And the loops use | and & on booleans
# on purpose, to have no branch.
set(clang_options -Wno-deprecated-declarations -Wno-bitwise-instead-of-logical -Wno-bitwise-conditional-parentheses)
target_compile_options(omnum_options INTERFACE "$<$<CXX_COMPILER_ID:Clang>:${clang_options}>")

file(GLOB core_sources CONFIGURE_DEPENDS
     src/ir/*.cpp src/runtime/*.cpp ${system_folder}/*.cpp src/backends/*/*.cpp src/backends/cpu/interpreter/*.cpp
     src/backends/cpu/jit/*.cpp src/backends/cpu/pipelines/*.cpp src/backends/cpu/routines/*.cpp src/graph/*.cpp src/fusion/*.cpp
     src/devices/*.cpp src/placement/*.cpp src/eager/*.cpp src/execute/*.cpp src/dispatch/*.cpp src/array/*.cpp
     src/tensor/*.cpp)
add_library(omnum_core STATIC ${core_sources})
target_link_libraries(omnum_core PUBLIC omnum_options Threads::Threads PRIVATE omnum_sleef)

# Reading these takes a third of the time to compile most files.
set(standard_headers <algorithm> <array> <atomic> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex>
    <optional> <span> <sstream> <string> <unordered_map> <unordered_set> <vector>)
target_precompile_headers(omnum_core PRIVATE ${standard_headers})

# Kernel source is included as a string: operations.cl as "operations.cl.inc".
file(GLOB kernel_sources CONFIGURE_DEPENDS src/backends/*/*.cl src/backends/*/*.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_sources})
foreach(path IN LISTS kernel_sources)
  file(READ "${path}" text)
  cmake_path(GET path FILENAME name)
  file(CONFIGURE OUTPUT "kernels/${name}.inc" CONTENT "R\"kernel(@text@)kernel\"\n" @ONLY)
endforeach()
target_include_directories(omnum_core PRIVATE "${CMAKE_BINARY_DIR}/kernels")

file(GLOB loop_sources CONFIGURE_DEPENDS src/backends/cpu/loops/*.cpp)
# Factorisations and matrix products may round in any order, as in LAPACK, and are more accurate with fused products.
set_source_files_properties(src/backends/cpu/loops/peak_flops.cpp src/backends/cpu/loops/factorisations.cpp
                            src/backends/cpu/loops/products.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
function(omnum_add_loops isa)
  add_library(omnum_loops_${isa} OBJECT ${loop_sources})
  target_link_libraries(omnum_loops_${isa} PRIVATE omnum_options omnum_sleef)
  target_compile_definitions(omnum_loops_${isa} PRIVATE OMNUM_ISA=${isa} OMNUM_MATH_LIBRARY="${OMNUM_MATH_LIBRARY}")
  # Always optimised: see isa.h on inline functions. Neither math flag changes a result.
  target_compile_options(omnum_loops_${isa} PRIVATE
      -O3 -g1 -fno-math-errno -fno-trapping-math -fno-strict-aliasing -Wno-psabi ${ARGN})
  target_sources(omnum_core PRIVATE $<TARGET_OBJECTS:omnum_loops_${isa}>)
endfunction()

set(options_avx2 -mavx2 -mfma -mf16c -mpopcnt -mtune=skylake)
set(options_avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mpopcnt -mprefer-vector-width=512)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
else()
  set(instruction_sets baseline)
endif()
foreach(isa IN LISTS instruction_sets)
  omnum_add_loops(${isa} ${options_${isa}})
endforeach()

# It is looked for beside the library that holds the core.
add_executable(omnum-probe src/probe/main.cpp)
target_link_libraries(omnum-probe PRIVATE omnum_core)

include(cmake/CInterface.cmake)

if(OMNUM_PYTHON)
  include(cmake/Python.cmake)
  file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS src/binding/*.cpp)
  if(OMNUM_TESTS OR OMNUM_TEST_HOOKS)
    set_source_files_properties(src/binding/module.cpp PROPERTIES COMPILE_DEFINITIONS OMNUM_TEST_HOOKS)
  else()
    list(FILTER binding_sources EXCLUDE REGEX test_hooks)
  endif()
  # The loop compiler runs for a millisecond or two, and would take minutes longer to build with more optimisation.
  file(GLOB loop_compiler_sources CONFIGURE_DEPENDS src/binding/loops/compiler/*.cpp)
  set_source_files_properties(${loop_compiler_sources} PROPERTIES COMPILE_OPTIONS -O1)
  nanobind_add_module(_native NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${binding_sources})
  target_include_directories(_native SYSTEM PRIVATE ${numpy_headers})
  set_target_properties(_native PROPERTIES SUFFIX "${extension_suffix}")
  target_link_libraries(_native PRIVATE omnum_core)
  target_precompile_headers(_native PRIVATE ${standard_headers})
  install(TARGETS _native omnum-probe DESTINATION omnum)
  if(SKBUILD)
    omnum_install_command()
    omnum_install_c_interface(wheel omnum omnum/include omnum/cmake)
  endif()
  omnum_bundle_sleef(omnum _native omnum-probe omnum)

  # NumPy's own transforms are built for the baseline already.
  include(cmake/Ducc.cmake)
  list(REMOVE_ITEM instruction_sets baseline)
  foreach(isa IN LISTS instruction_sets)
    omnum_add_fft(${isa} ${options_${isa}})
  endforeach()
endif()

if(OMNUM_TESTS OR OMNUM_TEST_HOOKS)
  add_subdirectory(tests/core)
endif()
if(OMNUM_TESTS)
  add_subdirectory(tests/fake_drivers)
endif()
