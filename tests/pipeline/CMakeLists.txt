find_package(rapidcheck REQUIRED)

set(statistics false_alarm_test.cpp sensitivity_test.cpp)
dechirp_sources(sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${statistics} screen_test.cpp)
dechirp_test(pipeline SOURCES ${sources} LIBRARIES dechirp_test_support dechirp_simd Boost::headers rapidcheck)
dechirp_test(screen SOURCES screen_test.cpp LIBRARIES dechirp_test_support dechirp_simd)
dechirp_test(statistics SOURCES ${statistics} LIBRARIES dechirp_test_support Boost::headers)
