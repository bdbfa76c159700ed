dechirp_test(net SOURCES messages_test.cpp LIBRARIES dechirp_net)
