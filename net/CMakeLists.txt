find_package(cppzmq REQUIRED)
find_package(nlohmann_json REQUIRED)

dechirp_sources(sources *.cpp)
dechirp_library(net
  SOURCES ${sources}
  PUBLIC dechirp_signal cppzmq nlohmann_json::nlohmann_json
  PRIVATE dechirp_config spdlog::spdlog)
