dechirp_sources(sources *.cpp)
dechirp_library(pictures
  SOURCES ${sources}
  PUBLIC dechirp_kernels
  PRIVATE fmt::fmt)
