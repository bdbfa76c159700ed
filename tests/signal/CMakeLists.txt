dechirp_test(signal SOURCES signal_test.cpp LIBRARIES dechirp_signal)
