dechirp_library(test_support
  SOURCES scenes.cpp search_run.cpp
  PUBLIC dechirp_searches)
