find_package(cppzmq REQUIRED)
find_package(nlohmann_json REQUIRED)

dechirp_library(net
  SOURCES connection_keeper.cpp native.cpp publisher.cpp receiver.cpp results.cpp sender.cpp socket.cpp subscriber.cpp
  PUBLIC dechirp_signal cppzmq nlohmann_json::nlohmann_json
  PRIVATE spdlog::spdlog)
