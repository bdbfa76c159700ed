dechirp_sources(sources *.cpp */*.cpp)
add_executable(dechirp ${sources})
target_link_libraries(dechirp PRIVATE
  dechirp_program dechirp_config dechirp_formats dechirp_net dechirp_pipeline dechirp_opencl dechirp_simd
  spdlog::spdlog)
install(TARGETS dechirp)
