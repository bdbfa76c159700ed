dechirp_test(config SOURCES configuration_test.cpp LIBRARIES dechirp_config)
