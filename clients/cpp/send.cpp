// Sends a second of noise with one chirp in it to a dechirpd that takes cf32_le at 1 MS/s.
//
//   g++ -std=c++20 send.cpp -lzmq -o send && ./send tcp://127.0.0.1:5550

#include <complex>
#include <numbers>
#include <random>
#include <string>
#include <vector>
#include <zmq.hpp>

int main(int argc, char** argv) {
  constexpr int kSampleRateHz = 1'000'000;
  constexpr int kBlock = kSampleRateHz / 1000;
  constexpr double kChirpHzPerS = 2e7;

  // Leaving main waits until the messages are sent. Use tcp://, which also delivers what is in flight by then.
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::push);
  socket.connect(argc > 1 ? argv[1] : "tcp://127.0.0.1:5550");

  std::mt19937 random(1);
  std::normal_distribution<float> noise;
  std::vector<std::complex<float>> block(kBlock);
  for (int index = 0; index < kSampleRateHz; index += kBlock) {
    for (int n = 0; n < kBlock; ++n) {
      const double t = static_cast<double>(index + n) / kSampleRateHz - 0.5;
      block[n] = {noise(random), noise(random)};
      if (std::abs(t) < 2e-3) block[n] += std::polar(0.7, std::numbers::pi * kChirpHzPerS * t * t);
    }
    const bool is_last = index + kBlock == kSampleRateHz;
    const std::string header = R"({"format": "cf32_le", "sample_rate_hz": 1e6, "index": )" + std::to_string(index) +
                               R"(, "end": )" + (is_last ? "true}" : "false}");
    socket.send(zmq::buffer(header), zmq::send_flags::sndmore);
    socket.send(zmq::buffer(block), zmq::send_flags::none);
  }
}
