dechirp_sources(sources *.cpp)
dechirp_test(http SOURCES ${sources} LIBRARIES dechirp_http dechirp_config nlohmann_json::nlohmann_json)
