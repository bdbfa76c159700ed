dechirp_test(pipeline
  SOURCES dispersion_test.cpp drift_test.cpp observation_test.cpp planning_test.cpp replica_test.cpp stream_test.cpp
  LIBRARIES dechirp_test_support dechirp_simd Boost::headers)
dechirp_test(statistics SOURCES false_alarm_test.cpp sensitivity_test.cpp LIBRARIES dechirp_test_support Boost::headers)
