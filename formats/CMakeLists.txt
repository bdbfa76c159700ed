dechirp_sources(sources *.cpp */*.cpp)
dechirp_library(formats
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE spdlog::spdlog)
