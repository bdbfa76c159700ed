dechirp_library(test_support
  SOURCES scenes.cpp
  PUBLIC dechirp_config dechirp_pipeline)
