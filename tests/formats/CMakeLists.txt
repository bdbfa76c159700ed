dechirp_sources(sources *.cpp)
dechirp_test(formats SOURCES ${sources} LIBRARIES dechirp_formats)
