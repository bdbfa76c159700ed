add_executable(dechirp-fftw-bank fftw_bank.cpp)
target_link_libraries(dechirp-fftw-bank PRIVATE dechirp_simd fmt::fmt nlohmann_json::nlohmann_json PkgConfig::FFTW Threads::Threads)

# The library banks that the GPU's figures are compared with. They are built only where CUDA is found.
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
target_include_directories(dechirp-cufft-bank PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(dechirp-cufft-bank PRIVATE CUDA::cufft)

# cuFFTDx is in NVIDIA's MathDx, which is an archive or the PyPI package nvidia-mathdx.
file(GLOB mathdx_in_venv ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/mathdx)
find_path(MATHDX_DIR include/cufftdx.hpp HINTS ${mathdx_in_venv} DOC "The folder that holds include/cufftdx.hpp")
if(NOT MATHDX_DIR)
  return()
endif()

add_executable(dechirp-cufftdx-bank cufftdx_bank.cu)
# Its transforms are chosen for one architecture, which the source names too.
set_target_properties(dechirp-cufftdx-bank PROPERTIES CUDA_STANDARD 17 CUDA_ARCHITECTURES 90)
target_include_directories(dechirp-cufftdx-bank PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(dechirp-cufftdx-bank SYSTEM PRIVATE ${MATHDX_DIR}/include ${MATHDX_DIR}/external/cutlass/include)
