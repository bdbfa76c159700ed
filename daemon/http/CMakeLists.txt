dechirp_sources(sources *.cpp)
dechirp_library(http
  SOURCES ${sources}
  PUBLIC dechirp_pipeline
  PRIVATE dechirp_formats dechirp_net Boost::headers spdlog::spdlog)
