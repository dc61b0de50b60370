# Builds against an installed omnum: cmake -S . -B build -DCMAKE_PREFIX_PATH=<its prefix>
cmake_minimum_required(VERSION 3.21)
project(omnum_examples LANGUAGES C CXX)

find_package(omnum 0.1 REQUIRED)

add_executable(from_c from_c.c)
add_executable(from_cpp from_cpp.cpp)
target_compile_features(from_cpp PRIVATE cxx_std_17)
target_link_libraries(from_c PRIVATE omnum::omnum)
target_link_libraries(from_cpp PRIVATE omnum::omnum)
