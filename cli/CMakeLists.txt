dechirp_late_library(CAIRO cairo)

dechirp_sources(sources *.cpp)
# The program without its list of kinds.
add_library(dechirp_cli OBJECT ${sources})
target_link_libraries(dechirp_cli PUBLIC dechirp_program dechirp_config dechirp_cutouts dechirp_dumps dechirp_io
  dechirp_late_cairo dechirp_library dechirp_opencl dechirp_scan dechirp_simd spdlog::spdlog
  INTERFACE $<TARGET_OBJECTS:dechirp_bench>)

add_executable(dechirp)
target_link_libraries(dechirp PRIVATE dechirp_cli dechirp_kinds)
dechirp_install_program(dechirp "search recordings for signals, and work with dechirpd")
