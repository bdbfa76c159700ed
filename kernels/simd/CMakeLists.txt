pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy>=1.0.3)

dechirp_library(simd
  SOURCES bank.cpp conditioner.cpp fold_loops.cpp kernels.cpp line_search.cpp row_transform.cpp scheduler.cpp screener.cpp simd.cpp
          period_loops.cpp sweep_loops.cpp trials.cpp
  PUBLIC dechirp_kernels
  PRIVATE PkgConfig::HWY Threads::Threads)
# Highway includes them again for each instruction set.
set_source_files_properties(fold_loops.cpp period_loops.cpp sweep_loops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# GCC's late scheduling pass would gather the prefetches that the leaves spread out between their butterflies.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns2>)
