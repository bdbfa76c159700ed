find_package(CLI11 REQUIRED)

# What dechirpd shares with dechirp.
set(shared bash_completion.cpp man_page.cpp program.cpp stop_signal.cpp trace_file.cpp)
dechirp_library(program
  SOURCES ${shared}
  PRIVATE dechirp_config CLI11::CLI11 spdlog::spdlog Threads::Threads)
target_compile_definitions(dechirp_program PRIVATE DECHIRP_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes most of its compile time, and it runs once.
target_compile_options(dechirp_program PRIVATE -O0)

dechirp_sources(sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp */*.cpp)
list(REMOVE_ITEM sources ${shared})
add_executable(dechirp ${sources})
target_link_libraries(dechirp PRIVATE
  dechirp_program dechirp_config dechirp_formats dechirp_net dechirp_pipeline dechirp_opencl dechirp_simd
  spdlog::spdlog)
install(TARGETS dechirp)
