add_executable(dechirp-fftw-bank fftw_bank.cpp)
target_link_libraries(dechirp-fftw-bank PRIVATE dechirp_simd fmt::fmt nlohmann_json::nlohmann_json PkgConfig::FFTW Threads::Threads)

# The cuFFT library bank, which the GPU's figures are compared with. It is built only where CUDA is found.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Machine code for the H100 and H200, and PTX that the driver compiles for other cards.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit)
if(NOT TARGET CUDA::cufft)
  return()
endif()

add_executable(dechirp-cufft-bank cufft_bank.cu)
set_target_properties(dechirp-cufft-bank PROPERTIES CUDA_STANDARD 17)
target_link_libraries(dechirp-cufft-bank PRIVATE CUDA::cufft)
