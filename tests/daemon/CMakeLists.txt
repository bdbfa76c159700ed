# What cannot be provoked from outside in a few seconds. tests/outside has the rest.
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
dechirp_test(daemon
  SOURCES heap_test.cpp service_manager_test.cpp
    ${PROJECT_SOURCE_DIR}/daemon/heap.cpp ${PROJECT_SOURCE_DIR}/daemon/service_manager.cpp
  LIBRARIES dechirp_config PkgConfig::SYSTEMD spdlog::spdlog)
