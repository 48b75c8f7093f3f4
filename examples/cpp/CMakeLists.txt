# A program outside Pilum's own build. After `cmake --install BUILD --prefix PREFIX` there:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/nearest /tmp/points
cmake_minimum_required(VERSION 3.22)
project(nearest LANGUAGES CXX)

find_package(pilum 1.0 REQUIRED)

add_executable(nearest nearest.cc)
target_link_libraries(nearest PRIVATE pilum::pilum)
