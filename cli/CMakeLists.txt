dechirp_sources(sources *.cpp)
add_executable(dechirp ${sources})
target_link_libraries(dechirp PRIVATE
  dechirp_bench dechirp_program dechirp_config dechirp_io dechirp_pipeline dechirp_opencl dechirp_simd
  spdlog::spdlog)
install(TARGETS dechirp)
