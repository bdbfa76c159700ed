add_executable(dechirp-fftw-bank fftw_bank.cpp)
target_link_libraries(dechirp-fftw-bank PRIVATE dechirp_simd fmt::fmt PkgConfig::FFTW Threads::Threads)
