cmake_minimum_required(VERSION 3.20)
project(find_signals LANGUAGES CXX)

find_package(dechirp 0.1 REQUIRED)

add_executable(find_signals find_signals.cpp)
target_link_libraries(find_signals PRIVATE dechirp::dechirp)
