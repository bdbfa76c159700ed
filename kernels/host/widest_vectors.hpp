#pragma once

// For a function whose loops are plain enough for the compiler, once it may use the processor's widest vectors.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define DECHIRP_WIDEST_VECTORS [[gnu::flatten, gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define DECHIRP_WIDEST_VECTORS
#endif
