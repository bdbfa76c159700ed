dechirp_library(signal
  SOURCES gps_code.cpp sample_format.cpp significance.cpp simulator.cpp
  PRIVATE Boost::headers)
