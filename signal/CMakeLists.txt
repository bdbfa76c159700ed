dechirp_library(signal
  SOURCES sample_format.cpp
  PRIVATE fmt::fmt Boost::headers)
