dechirp_library(signal
  SOURCES gps_code.cpp json.cpp sample_format.cpp significance.cpp simulator.cpp
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
