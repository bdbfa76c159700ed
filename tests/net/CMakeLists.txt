dechirp_sources(sources *.cpp)
dechirp_test(net SOURCES ${sources} LIBRARIES dechirp_config dechirp_io)
