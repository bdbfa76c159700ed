dechirp_sources(sources *.cpp host/*.cpp reference/*.cpp)
dechirp_library(kernels
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE PkgConfig::FFTW)
# At -O2 alone, GCC vectorises only loops whose count it knows, and none that selects by comparing floats.
target_compile_options(dechirp_kernels PRIVATE -ftree-vectorize -fno-trapping-math)

add_subdirectory(opencl)
add_subdirectory(simd)
