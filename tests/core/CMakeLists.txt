# The Python tests load it into the extension, so it links nothing of the core.
add_library(omnum_delayed_device SHARED delayed_device.cpp)
target_link_libraries(omnum_delayed_device PRIVATE omnum_options)
if(NOT OMNUM_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
# The code generator runs on this machine, whatever the tests are built for. Its Python has llvmlite.
find_program(OMNUM_TEST_PYTHON python3 REQUIRED HINTS "${PROJECT_SOURCE_DIR}/.venv/bin")
set_property(SOURCE jit_test.cpp PROPERTY COMPILE_DEFINITIONS OMNUM_TEST_PYTHON="${OMNUM_TEST_PYTHON}"
             OMNUM_TEST_GENERATOR="${PROJECT_SOURCE_DIR}/python/omnum/_jit/generator.py")
add_executable(omnum_core_tests ${test_sources})
target_link_libraries(omnum_core_tests PRIVATE omnum_capi omnum_core omnum_delayed_device GTest::gtest_main)

# The same under sanitizers. The core is compiled again, but for its inner loops and the folders that match `plain`.
function(omnum_add_sanitized name sanitizers plain)
  list(FILTER core_sources EXCLUDE REGEX "/src/(${plain})/")
  add_executable(${name} EXCLUDE_FROM_ALL ${test_sources} delayed_device.cpp ${core_sources} ${capi_sources})
  get_target_property(folders omnum_core INCLUDE_DIRECTORIES)
  target_include_directories(${name} PRIVATE ${folders} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE OMNUM_VERSION="")
  target_compile_options(${name} PRIVATE -O0 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
  target_precompile_headers(${name} PRIVATE ${standard_headers})
  target_link_libraries(${name} PRIVATE omnum_core GTest::gtest_main)
endfunction()

# These tests run neither CUDA nor HIP, and the emitter and the IR have nothing that threads share.
omnum_add_sanitized(omnum_address_tests address,undefined "backends/(cuda|cuda_like|hip)")
omnum_add_sanitized(omnum_thread_tests thread "backends/(cuda|cuda_like|hip|emit)|ir")
