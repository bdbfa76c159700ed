#include "kernels/opencl/race.hpp"

#include <chrono>

namespace dechirp::opencl {

std::size_t fastest(const Device& device, std::size_t count, const std::function<void(std::size_t)>& enqueue) {
  using Seconds = std::chrono::duration<double>;
  constexpr int kRounds = 7;
  constexpr double kClearLead = 1.05;
  // Taking turns and keeping each one's best time leaves out a clock that is still rising, and other users' work.
  std::vector<Seconds> best(count, Seconds::max());
  device.queue().finish();
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t rival = 0; rival < count; ++rival) {
      const auto start = std::chrono::steady_clock::now();
      enqueue(rival);
      device.queue().finish();
      best[rival] = std::min<Seconds>(best[rival], std::chrono::steady_clock::now() - start);
    }
  }
  best.front() /= kClearLead;
  return std::ranges::min_element(best) - best.begin();
}

}  // namespace dechirp::opencl
