# The subcommand `dechirp bench`.
dechirp_sources(sources *.cpp)
add_library(dechirp_bench OBJECT ${sources})
target_link_libraries(dechirp_bench PRIVATE dechirp_io dechirp_pipeline spdlog::spdlog)

add_subdirectory(peers)
