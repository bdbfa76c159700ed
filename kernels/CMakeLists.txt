dechirp_sources(sources *.cpp host/*.cpp reference/*.cpp)
dechirp_library(kernels
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE PkgConfig::FFTW)
# At -O2 alone, GCC vectorises only loops whose count it knows, and none that selects by comparing floats.
# It reorders a sum of floats only where OpenMP's pragma allows it.
target_compile_options(dechirp_kernels PRIVATE -ftree-vectorize -fno-trapping-math -fopenmp-simd)

add_subdirectory(opencl)
add_subdirectory(simd)
