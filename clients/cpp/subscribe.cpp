// Prints a dechirpd's detections, and tells of any that it missed.
//
//   g++ -std=c++20 subscribe.cpp -lzmq -o subscribe && ./subscribe tcp://127.0.0.1:5551

#include <cstdint>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>
#include <zmq_addon.hpp>

int main(int argc, char** argv) {
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::sub);
  socket.connect(argc > 1 ? argv[1] : "tcp://127.0.0.1:5551");
  socket.set(zmq::sockopt::subscribe, "detection/");
  socket.set(zmq::sockopt::subscribe, "status/");

  std::map<std::string, std::uint64_t> next_seq;
  std::vector<zmq::message_t> parts;
  for (; zmq::recv_multipart(socket, std::back_inserter(parts)); parts.clear()) {
    const std::string topic = parts.at(0).to_string();
    const auto object = nlohmann::json::parse(parts.at(1).to_string_view());

    const std::uint64_t seq = object.at("seq");
    const auto [expected, is_first] = next_seq.try_emplace(topic, seq);
    if (seq > expected->second) std::cerr << "missed " << seq - expected->second << " on " << topic << '\n';
    expected->second = seq + 1;

    if (topic != "status/") {
      std::cout << object.at("search") << " in " << object.value("stream", "input") << ": "
                << object.value("sigma", 0.0) << " sigma, " << object.at("snr_db") << " dB at sample "
                << object.at("index") << '\n'
                << std::flush;
    } else if (is_first) {
      std::cerr << "subscribed\n";  // The first status shows that the subscriptions are in force.
    }
  }
}
