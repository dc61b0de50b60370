# libomnum, and what `cmake --install` gives to C and C++ programs.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB capi_sources CONFIGURE_DEPENDS src/capi/*.cpp)
add_library(omnum_capi OBJECT ${capi_sources})
target_link_libraries(omnum_capi PRIVATE omnum_core)
target_include_directories(omnum_capi PUBLIC include)
target_compile_definitions(omnum_capi PRIVATE OMNUM_VERSION="${PROJECT_VERSION}" OM_BUILDING_LIBRARY)

add_library(omnum SHARED $<TARGET_OBJECTS:omnum_capi>)
target_link_libraries(omnum PRIVATE omnum_core)
target_include_directories(omnum PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
omnum_export_only(omnum src/capi/exports.map)
# The interface only ever grows, so the library's name never changes.
set_target_properties(omnum PROPERTIES SOVERSION 1)

write_basic_package_version_file(omnumConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

# The folders are under the prefix. The arguments after them are passed to each `install`.
function(omnum_install_c_interface name libraries headers package)
  # A wheel would hold a second copy in place of a link.
  if(name STREQUAL wheel)
    set(links NAMELINK_SKIP)
  endif()
  install(TARGETS omnum EXPORT ${name} LIBRARY DESTINATION ${libraries} ${links} ${ARGN}
          RUNTIME DESTINATION ${libraries} ${ARGN} ARCHIVE DESTINATION ${libraries} ${ARGN}
          INCLUDES DESTINATION ${headers})
  install(DIRECTORY include/omnum DESTINATION ${headers} ${ARGN})
  install(EXPORT ${name} NAMESPACE omnum:: FILE omnumConfig.cmake DESTINATION ${package} ${ARGN})
  install(FILES ${PROJECT_BINARY_DIR}/omnumConfigVersion.cmake DESTINATION ${package} ${ARGN})
endfunction()

# A wheel has its own layout, but its build folder can still install this component.
if(SKBUILD)
  set(component COMPONENT c EXCLUDE_FROM_ALL)
else()
  set(component COMPONENT c)
endif()
omnum_install_c_interface(system ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_LIBDIR}/cmake/omnum
                          ${component})
install(TARGETS omnum-probe DESTINATION ${CMAKE_INSTALL_LIBDIR} ${component})
file(RELATIVE_PATH prefix_from_pc "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
configure_file(cmake/omnum.pc.in omnum.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/omnum.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${component})
