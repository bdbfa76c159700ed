# An object library, because nothing refers to the tests that it registers.
add_library(dechirp_conformance OBJECT comparison.cpp conformance.cpp)
target_link_libraries(dechirp_conformance PUBLIC dechirp_test_support GTest::gtest)
target_compile_options(dechirp_conformance PRIVATE -O1)

dechirp_test(reference SOURCES reference_test.cpp LIBRARIES dechirp_conformance)
dechirp_test(simd SOURCES simd_test.cpp simd_scheduler_test.cpp self_test_test.cpp memory_test.cpp LIBRARIES dechirp_conformance dechirp_simd)

# The outside tests preload it from beside the programs.
add_library(cl_spy SHARED cl_spy.cpp)
target_link_libraries(cl_spy PRIVATE dechirp_options dechirp_opencl_api ${CMAKE_DL_LIBS})
set_target_properties(cl_spy PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_options(cl_spy INTERFACE LINKER:--no-as-needed)

dechirp_test(opencl SOURCES opencl_test.cpp opencl_driver_test.cpp like_streams_test.cpp
  LIBRARIES cl_spy dechirp_conformance dechirp_opencl dechirp_opencl_api)

dechirp_test(channeliser SOURCES channeliser_test.cpp LIBRARIES dechirp_opencl dechirp_opencl_api dechirp_simd)

find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  add_executable(oclgrind_test oclgrind_test.cpp)
  target_link_libraries(oclgrind_test PRIVATE dechirp_conformance dechirp_kinds dechirp_opencl GTest::gtest_main)
  add_dependencies(oclgrind_test cl_spy)
  # Oclgrind preloads itself, and the spy must come before it.
  add_test(NAME oclgrind
    COMMAND ${OCLGRIND} --data-races --check-api --local-mem-size 262144 --log oclgrind.log
            sh -c [[LD_PRELOAD="$0:$LD_PRELOAD" exec "$1" --gtest_brief=1]] $<TARGET_FILE:cl_spy> $<TARGET_FILE:oclgrind_test>)
  add_test(NAME oclgrind_channeliser
    COMMAND ${OCLGRIND} --data-races --check-api $<TARGET_FILE:channeliser_test> --gtest_filter=*OnOpenCl*/Coarse)
  set_tests_properties(oclgrind_channeliser PROPERTIES FAIL_REGULAR_EXPRESSION "data race;Invalid ;Oclgrind - ; 0 tests")
  set_tests_properties(oclgrind oclgrind_channeliser PROPERTIES ENVIRONMENT ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0)
else()
  message(WARNING "Oclgrind is not installed, so the kernels will not be checked for races")
  add_test(NAME oclgrind COMMAND sh -c "exit 77")
  set_tests_properties(oclgrind PROPERTIES SKIP_RETURN_CODE 77)
endif()
