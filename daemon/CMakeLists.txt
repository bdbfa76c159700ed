pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_executable(dechirpd main.cpp rejections.cpp service.cpp)
target_link_libraries(dechirpd PRIVATE
  dechirp_program dechirp_config dechirp_formats dechirp_net dechirp_pipeline
  Boost::headers PkgConfig::SYSTEMD spdlog::spdlog)
install(TARGETS dechirpd)
