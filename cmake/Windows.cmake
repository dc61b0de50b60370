# What the build does for Windows alone. Linux.cmake defines the same names.

if(MSVC OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "On Windows, omnum is built with Clang for MinGW, since it needs vector extensions and 128-bit "
          "integers. Install its wheel instead, or build one on Linux with 'tools/wheels windows'.")
endif()

set(system_folder src/runtime/windows)
# Python's headers define the second only for Microsoft's compiler.
target_compile_definitions(omnum_options INTERFACE _USE_MATH_DEFINES MS_WIN64)

# MinGW and Zig have versions of their own of these functions. But a compiled loop must give the bits of Python's `math`
# and of NumPy's samplers, which call Microsoft's. Its memcpy is quicker too.
set(ucrt "${CMAKE_BINARY_DIR}/ucrt.lib")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/ucrt.def)
execute_process(COMMAND "${CMAKE_DLLTOOL}" -m i386:x86-64 -d "${PROJECT_SOURCE_DIR}/cmake/ucrt.def" -l "${ucrt}"
                COMMAND_ERROR_IS_FATAL ANY)
target_link_libraries(omnum_options INTERFACE "${ucrt}" shell32)
# Each is asked for at the start of the link, before some other function could bring its namesake along.
file(STRINGS cmake/ucrt.def functions REGEX "^[a-z]")
list(TRANSFORM functions REPLACE "^([a-z0-9]+).*" "LINKER:-u,\\1")
target_link_options(omnum_options INTERFACE ${functions})

# Only what is marked for it is exported, and the core keeps its own library loaded.
function(omnum_export_only target script)
endfunction()

# tools/command_entry_point.py gives an entry point, of which the installer makes omnum.exe.
function(omnum_install_command)
endfunction()
