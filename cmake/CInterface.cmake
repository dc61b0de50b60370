# libomnum, and what `cmake --install` gives to C and C++ programs.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB capi_sources CONFIGURE_DEPENDS src/capi/*.cpp)
add_library(omnum_capi OBJECT ${capi_sources})
target_link_libraries(omnum_capi PRIVATE omnum_core)
target_include_directories(omnum_capi PUBLIC include)
target_compile_definitions(omnum_capi PRIVATE OMNUM_VERSION="${PROJECT_VERSION}")

add_library(omnum SHARED $<TARGET_OBJECTS:omnum_capi>)
target_link_libraries(omnum PRIVATE omnum_core)
target_include_directories(omnum PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Its threads outlive any call, so it must never be unloaded.
target_link_options(omnum PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/capi/exports.map"
                    LINKER:-z,nodelete)
# The interface only ever grows, so the library's name never changes.
set_target_properties(omnum PROPERTIES SOVERSION 1)

# A wheel has none of this, but its build folder can still install the component.
if(SKBUILD)
  set(component COMPONENT c EXCLUDE_FROM_ALL)
else()
  set(component COMPONENT c)
endif()
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/omnum)
write_basic_package_version_file(omnumConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH prefix_from_pc "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
configure_file(cmake/omnum.pc.in omnum.pc @ONLY)

install(TARGETS omnum EXPORT omnum LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} ${component})
install(TARGETS omnum-probe DESTINATION ${CMAKE_INSTALL_LIBDIR} ${component})
install(DIRECTORY include/omnum DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${component})
install(EXPORT omnum NAMESPACE omnum:: FILE omnumConfig.cmake DESTINATION ${package_folder} ${component})
install(FILES ${PROJECT_BINARY_DIR}/omnumConfigVersion.cmake DESTINATION ${package_folder} ${component})
install(FILES ${PROJECT_BINARY_DIR}/omnum.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${component})
