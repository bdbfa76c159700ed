pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_subdirectory(http)

dechirp_sources(sources *.cpp)
# The program without its list of kinds.
add_library(dechirp_daemon OBJECT ${sources})
target_link_libraries(dechirp_daemon PUBLIC
  dechirp_program dechirp_config dechirp_dumps dechirp_http dechirp_io dechirp_pipeline
  Boost::headers PkgConfig::SYSTEMD spdlog::spdlog)

add_executable(dechirpd)
target_link_libraries(dechirpd PRIVATE dechirp_daemon dechirp_kinds)
dechirp_install_program(dechirpd "search a stream of samples in real time")
