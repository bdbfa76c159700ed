dechirp_test(formats SOURCES recording_test.cpp LIBRARIES dechirp_formats)
