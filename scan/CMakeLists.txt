pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy>=1.0.3)

dechirp_sources(sources *.cpp)
dechirp_library(scan
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE dechirp_pipeline dechirp_simd PkgConfig::HWY spdlog::spdlog Threads::Threads)
# At -O2 alone, GCC vectorises only loops whose count it knows.
target_compile_options(dechirp_scan PRIVATE -ftree-vectorize)
# Highway includes this file again for each instruction set.
set_source_files_properties(loops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
