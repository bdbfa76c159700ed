cmake_minimum_required(VERSION 3.25)
project(dechirp VERSION 0.1.0 DESCRIPTION "Real-time chirp, pulse and matched-filter search" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(BUILD_TESTING "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)

add_subdirectory(signal)
add_subdirectory(kernels)
add_subdirectory(bench)
add_subdirectory(config)
add_subdirectory(pipeline)
add_subdirectory(formats)
add_subdirectory(net)
add_subdirectory(cli)
add_subdirectory(daemon)
add_subdirectory(systemd)

install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
