dechirp_library(kernels
  SOURCES plan.cpp host/conditioner.cpp host/fft.cpp host/front_end.cpp host/noise.cpp host/peak_finder.cpp
          reference/reference.cpp
  PUBLIC dechirp_signal
  PRIVATE PkgConfig::FFTW)
# At -O2 alone, GCC vectorises only loops whose count it knows.
target_compile_options(dechirp_kernels PRIVATE -ftree-vectorize)

add_subdirectory(opencl)
add_subdirectory(simd)
