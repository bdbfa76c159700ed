dechirp_library(test_support
  SOURCES planting.cpp scenes.cpp search_run.cpp
  PUBLIC dechirp_searches)
