dechirp_library(signal
  SOURCES gps_code.cpp json.cpp sample_format.cpp significance.cpp simulator.cpp transpose.cpp
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
# At -O2 alone, GCC vectorises only loops whose count it knows.
target_compile_options(dechirp_signal PRIVATE -ftree-vectorize)
