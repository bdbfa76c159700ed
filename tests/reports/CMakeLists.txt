# What each outlet says of one status.
dechirp_test(reports
  SOURCES reports_test.cpp ${PROJECT_SOURCE_DIR}/cli/status_summary.cpp
  LIBRARIES dechirp_http dechirp_library dechirp_config nlohmann_json::nlohmann_json fmt::fmt)
