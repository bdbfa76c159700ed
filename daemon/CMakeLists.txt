pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_subdirectory(dumps)
add_subdirectory(http)

dechirp_sources(sources *.cpp)
add_executable(dechirpd ${sources})
target_link_libraries(dechirpd PRIVATE
  dechirp_program dechirp_config dechirp_dumps dechirp_http dechirp_io dechirp_pipeline
  Boost::headers PkgConfig::SYSTEMD spdlog::spdlog)
install(TARGETS dechirpd)
