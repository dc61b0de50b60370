# What the build does for Linux alone. Windows.cmake defines the same names.

set(system_folder src/runtime/linux)
target_compile_options(omnum_options INTERFACE -fno-plt)
target_link_libraries(omnum_options INTERFACE ${CMAKE_DL_LIBS})

# A library that exports only the names in a version script. Its threads outlive any call, so it is never unloaded.
function(omnum_export_only target script)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/${script}" LINKER:--no-undefined
                      LINKER:-z,nodelete)
endfunction()

# The script that pip would write for an entry point is slower to start.
function(omnum_install_command)
  install(PROGRAMS python/bin/omnum DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endfunction()
