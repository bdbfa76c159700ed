find_package(Eigen3 REQUIRED NO_MODULE)

dechirp_sources(sources planning/*.cpp)
dechirp_library(planning
  SOURCES ${sources}
  PUBLIC dechirp_kernels
  PRIVATE Boost::headers fmt::fmt Eigen3::Eigen)

dechirp_sources(sources joining/*.cpp)
dechirp_library(joining SOURCES ${sources} PUBLIC dechirp_planning)

dechirp_sources(sources *.cpp diagnosis/*.cpp post/*.cpp)
dechirp_library(pipeline
  SOURCES ${sources}
  PUBLIC dechirp_joining
  PRIVATE dechirp_opencl dechirp_simd spdlog::spdlog)
