cmake_minimum_required(VERSION 3.25)
project(dechirp VERSION 0.1.0 DESCRIPTION "Real-time chirp, pulse and matched-filter search" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(BUILD_TESTING "Build the tests, where their libraries are installed" ON)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)

# All that `cmake --install` and the Debian package need.
add_custom_target(installed)
# Only a program that has a sanitizer's runtime could load a library built with it.
string(REGEX MATCH "-fsanitize" DECHIRP_SANITIZED "${CMAKE_CXX_FLAGS}")

add_subdirectory(signal)
add_subdirectory(kernels)
add_subdirectory(config)
add_subdirectory(pipeline)
add_subdirectory(searches)
add_subdirectory(io)
add_subdirectory(library)

add_subdirectory(bench)
add_subdirectory(program)
add_subdirectory(cli)
add_subdirectory(daemon)
add_subdirectory(systemd)
add_subdirectory(packaging)
add_dependencies(installed dechirp dechirpd)

if(BUILD_TESTING)
  find_package(GTest CONFIG QUIET)
  find_package(rapidcheck CONFIG QUIET)
  if(TARGET GTest::gmock AND rapidcheck_FOUND)
    enable_testing()
    add_subdirectory(clients/cpp)
    add_subdirectory(tests)
  else()
    message(STATUS "Leaving out the tests, which need GoogleTest, GoogleMock and RapidCheck")
  endif()
endif()
