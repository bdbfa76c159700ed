dechirp_sources(sources *.cpp)
dechirp_test(config SOURCES ${sources} LIBRARIES dechirp_config)
