# An object library, because nothing refers to the tests that it registers.
add_library(dechirp_conformance OBJECT comparison.cpp conformance.cpp)
target_link_libraries(dechirp_conformance PUBLIC dechirp_test_support GTest::gtest)
target_compile_options(dechirp_conformance PRIVATE -O1)

dechirp_test(reference SOURCES reference_test.cpp LIBRARIES dechirp_conformance)
dechirp_test(simd SOURCES simd_test.cpp simd_scheduler_test.cpp LIBRARIES dechirp_conformance dechirp_simd)
