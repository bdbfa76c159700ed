dechirp_library(kernels
  SOURCES plan.cpp
  PUBLIC dechirp_signal
  PRIVATE PkgConfig::FFTW)
