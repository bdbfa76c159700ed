dechirp_sources(sources *.cpp)
dechirp_test(formats SOURCES ${sources} LIBRARIES dechirp_io)

# A SoapySDR driver for the tests from outside, alone in a folder for SOAPY_SDR_PLUGIN_PATH.
add_library(dechirp_test_radio MODULE radio/test_driver.cpp)
target_link_libraries(dechirp_test_radio PRIVATE dechirp_options PkgConfig::SOAPYSDR)
set_target_properties(dechirp_test_radio PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/test-radio)
