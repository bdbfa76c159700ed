find_package(CLI11 REQUIRED)

dechirp_sources(sources *.cpp)
dechirp_library(program
  SOURCES ${sources}
  PRIVATE dechirp_config CLI11::CLI11 spdlog::spdlog Threads::Threads)
target_compile_definitions(dechirp_program PRIVATE DECHIRP_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes most of its compile time, and it runs once.
target_compile_options(dechirp_program PRIVATE -O0)
