# Defines omnum_add_fft, which builds the CPU's Fourier transforms from ducc0's headers. pip fetches their source archive,
# from whichever index it is set to use. If it is turned off, NumPy's own loops serve.

set(OMNUM_DUCC_DIR "" CACHE PATH "The folder that holds ducc0/fft/fft.h, in place of a download")
option(OMNUM_DUCC "Build the Fourier transforms of ducc0" ON)
set(ducc_version 0.42.0)
set(ducc_sha256 4e11c59b53a43355b053aebb2a62ee16eebeed026575f7d216cf09d437ce52ef)

# ducc0 as a whole is under the GPL. Only the headers that offer the BSD licence too are kept, so no other can be included.
function(omnum_unpack_ducc source destination)
  file(GLOB_RECURSE headers RELATIVE "${source}" "${source}/ducc0/*.h")
  foreach(header IN LISTS headers)
    file(STRINGS "${source}/${header}" licence REGEX "SPDX-License-Identifier: BSD-3-Clause OR")
    if(licence)
      configure_file("${source}/${header}" "${destination}/${header}" COPYONLY)
    endif()
  endforeach()
endfunction()

set(ducc_headers "${CMAKE_BINARY_DIR}/ducc/include")
if(OMNUM_DUCC AND OMNUM_DUCC_DIR)
  omnum_unpack_ducc("${OMNUM_DUCC_DIR}" "${ducc_headers}")
elseif(OMNUM_DUCC AND NOT EXISTS "${ducc_headers}/ducc0/fft/fft.h")
  set(folder "${CMAKE_BINARY_DIR}/ducc")
  file(WRITE "${folder}/requirements.txt" "ducc0==${ducc_version} --hash=sha256:${ducc_sha256}\n")
  # pip asks ducc0's build for its metadata, which wants so new a CMake. Where ours is older, pip fetches one.
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.30.3)
    set(our_cmake "CMAKE_EXECUTABLE=${CMAKE_COMMAND}")
  endif()
  # An isolated build hides pip through PYTHONPATH.
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${our_cmake}
            "${Python_EXECUTABLE}" -m pip download -q --no-deps --no-binary ducc0 --retries 1 -r "${folder}/requirements.txt" -d "${folder}"
    TIMEOUT 300)
  if(EXISTS "${folder}/ducc0-${ducc_version}.tar.gz")
    file(ARCHIVE_EXTRACT INPUT "${folder}/ducc0-${ducc_version}.tar.gz" DESTINATION "${folder}")
    omnum_unpack_ducc("${folder}/ducc0-${ducc_version}/src" "${ducc_headers}")
  endif()
endif()
if(OMNUM_DUCC AND NOT EXISTS "${ducc_headers}/ducc0/fft/fft.h")
  message(FATAL_ERROR "The headers of ducc0 ${ducc_version} could not be fetched, and OMNUM_DUCC_DIR names none. To build "
          "without them, which makes Fourier transforms slower, give pip -Ccmake.define.OMNUM_DUCC=OFF.")
endif()

# The arguments after the instruction set's name are its compiler options.
function(omnum_add_fft isa)
  if(NOT OMNUM_DUCC)
    return()
  endif()
  add_library(omnum_fft_${isa} MODULE src/backends/cpu/fft/ducc.cpp)
  target_link_libraries(omnum_fft_${isa} PRIVATE omnum_options)
  target_include_directories(omnum_fft_${isa} SYSTEM PRIVATE "${ducc_headers}")
  target_compile_definitions(omnum_fft_${isa} PRIVATE DUCC0_NO_LOWLEVEL_THREADING
                             OMNUM_FFT_LIBRARY="ducc0 ${ducc_version}")
  # A transform may round in any order, and is more accurate with fused products. The option must follow omnum_options'.
  set_source_files_properties(src/backends/cpu/fft/ducc.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
  target_compile_options(omnum_fft_${isa} PRIVATE -O3 -fno-math-errno -fno-strict-aliasing -Wno-psabi ${ARGN})
  omnum_export_only(omnum_fft_${isa} src/backends/cpu/fft/exports.map)
  install(TARGETS omnum_fft_${isa} DESTINATION omnum)
  # The licence asks that its notice go with the binary. It is the comment that opens this header.
  file(READ "${ducc_headers}/ducc0/fft/fft1d_impl.h" text)
  string(FIND "${text}" "#ifndef" end)
  string(SUBSTRING "${text}" 0 ${end} notice)
  file(WRITE "${CMAKE_BINARY_DIR}/ducc/LICENSE.ducc0" "${notice}")
  install(FILES "${CMAKE_BINARY_DIR}/ducc/LICENSE.ducc0" DESTINATION omnum)
endfunction()
