find_package(GTest REQUIRED)

# The Python tests load it into the extension, so it links nothing of the core.
add_library(omnum_delayed_device SHARED delayed_device.cpp)
target_link_libraries(omnum_delayed_device PRIVATE omnum_options)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(omnum_core_tests ${test_sources})
target_link_libraries(omnum_core_tests PRIVATE omnum_core omnum_delayed_device GTest::gtest_main)
