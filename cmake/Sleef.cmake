# Defines omnum_sleef and OMNUM_MATH_LIBRARY: the system's SLEEF, else a pinned download.

set(OMNUM_SLEEF "auto" CACHE STRING "Where SLEEF comes from: auto, system, download or off")
set(OMNUM_SLEEF_DIR "" CACHE PATH "The prefix of a static SLEEF that is built already, with its LICENSE.txt")
set(OMNUM_SLEEF_URL "https://github.com/shibatch/sleef/archive/refs/tags/3.9.0.tar.gz"
    CACHE STRING "The SLEEF 3.9.0 source archive")
set(OMNUM_SLEEF_SHA256 "af60856abac08a3b5e72a8d156dd71fec1f7ac23de8ee67793f45f9edcdf0908"
    CACHE STRING "The hash of that archive")

# Built now and apart from our own tree, so that its options and warnings stay its own.
function(omnum_build_sleef prefix)
  set(archive "${prefix}/source.tar.gz")
  file(DOWNLOAD "${OMNUM_SLEEF_URL}" "${archive}" STATUS status INACTIVITY_TIMEOUT 15 TIMEOUT 120)
  list(GET status 0 failed)
  if(failed)
    message(STATUS "SLEEF could not be downloaded: ${status}")
    return()
  endif()
  file(SHA256 "${archive}" hash)
  if(NOT hash STREQUAL OMNUM_SLEEF_SHA256)
    message(WARNING "The SLEEF archive has the wrong hash, ${hash}, and is not used")
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${prefix}/source")
  file(GLOB source "${prefix}/source/*")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${source}" -B "${prefix}/build" -G "${CMAKE_GENERATOR}"
            "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_INSTALL_PREFIX=${prefix}"
            -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
            -DBUILD_SHARED_LIBS=OFF -DSLEEF_BUILD_TESTS=OFF -DSLEEF_BUILD_GNUABI_LIBS=OFF
            -DSLEEF_ENABLE_TLFLOAT=OFF -DSLEEF_DISABLE_OPENMP=ON -DSLEEF_DISABLE_SSL=ON
    RESULT_VARIABLE failed OUTPUT_QUIET)
  if(NOT failed)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${prefix}/build" --target install OUTPUT_QUIET)
  endif()
endfunction()

if(OMNUM_SLEEF_DIR)
  set(SLEEF_INCLUDE_DIR "${OMNUM_SLEEF_DIR}/include")
  set(SLEEF_LIBRARY "${OMNUM_SLEEF_DIR}/lib/libsleef.a")
elseif(OMNUM_SLEEF MATCHES "^(auto|system)$")
  find_path(SLEEF_INCLUDE_DIR sleef.h)
  find_library(SLEEF_LIBRARY sleef)
endif()
if(OMNUM_SLEEF MATCHES "^(auto|download)$" AND NOT (SLEEF_INCLUDE_DIR AND SLEEF_LIBRARY))
  set(prefix "${CMAKE_BINARY_DIR}/sleef")
  if(NOT EXISTS "${prefix}/lib/libsleef.a")
    omnum_build_sleef("${prefix}")
  endif()
  if(EXISTS "${prefix}/lib/libsleef.a")
    set(SLEEF_INCLUDE_DIR "${prefix}/include")
    set(SLEEF_LIBRARY "${prefix}/lib/libsleef.a")
  endif()
endif()

add_library(omnum_sleef INTERFACE)
if(NOT OMNUM_SLEEF STREQUAL "off" AND SLEEF_INCLUDE_DIR AND SLEEF_LIBRARY)
  file(STRINGS "${SLEEF_INCLUDE_DIR}/sleef.h" version REGEX "#define SLEEF_VERSION_")
  string(REGEX MATCHALL "[0-9]+" version "${version}")
  list(JOIN version "." version)
  set(OMNUM_MATH_LIBRARY "SLEEF ${version}")
  target_include_directories(omnum_sleef SYSTEM INTERFACE "${SLEEF_INCLUDE_DIR}")
  target_link_libraries(omnum_sleef INTERFACE "${SLEEF_LIBRARY}")
  target_compile_definitions(omnum_sleef INTERFACE OMNUM_HAVE_SLEEF SLEEF_STATIC_LIBS)
elseif(OMNUM_SLEEF STREQUAL "off")
  set(OMNUM_MATH_LIBRARY "libm")
else()
  message(FATAL_ERROR "SLEEF was not found, and could not be downloaded and built. Install it (libsleef-dev), or build "
          "with -DOMNUM_SLEEF=off (under pip, -Ccmake.define.OMNUM_SLEEF=off), which makes exp, sin and the like slower.")
endif()
message(STATUS "Transcendental functions: ${OMNUM_MATH_LIBRARY}")

# A system's SLEEF is a shared library, which goes into the wheel beside the targets that need it.
function(omnum_bundle_sleef destination)
  if(OMNUM_SLEEF_DIR)
    install(FILES "${OMNUM_SLEEF_DIR}/LICENSE.txt" DESTINATION ${destination} RENAME LICENSE.sleef)
  endif()
  if(OMNUM_MATH_LIBRARY STREQUAL "libm" OR NOT SLEEF_LIBRARY MATCHES "\\.so$")
    return()
  endif()
  file(REAL_PATH "${SLEEF_LIBRARY}" file)
  string(REGEX MATCH "[0-9]+" major "${OMNUM_MATH_LIBRARY}")
  install(FILES "${file}" DESTINATION ${destination} RENAME libsleef.so.${major})
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH $ORIGIN)
endfunction()
