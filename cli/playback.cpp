#include "cli/playback.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "signal/error.hpp"

namespace dechirp {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kBlocksPerSecond = 1000;
/// Bounds a block's memory whatever the rate.
constexpr std::int64_t kMaxBlockSamples = 1 << 22;

void wait_until(Clock::time_point start, Seconds due, const std::atomic<bool>& stop) {
  constexpr Seconds kLongestSleep{0.1};
  for (Seconds left = due - (Clock::now() - start); left.count() > 0 && !stop; left = due - (Clock::now() - start)) {
    std::this_thread::sleep_for(std::min(left, kLongestSleep));
  }
}

}  // namespace

std::int64_t play(Recording& recording, const SenderOptions& destination, double speed, const std::atomic<bool>& stop) {
  const RecordingInfo& info = recording.info();
  if (!info.sample_rate_hz)
    throw InputError("the recording does not state its sample rate.\nGive --rate, such as 2.4e6.");
  const double rate_hz = *info.sample_rate_hz;
  Sender sender(destination, {.format = info.format, .sample_rate_hz = rate_hz, .channels = info.channels}, stop);

  std::int64_t index = 0;
  const auto block_here = [&](std::span<const std::byte> samples, bool end) {
    Block block{.samples = samples, .index = index, .center_frequency_hz = info.center_frequency_hz, .end = end};
    if (info.start_time_ns) block.time_ns = *info.start_time_ns + std::llround(index * 1e9L / rate_hz);
    return block;
  };
  const Clock::time_point start = Clock::now();
  for (std::int64_t number = 1; !stop; ++number) {
    // Rounding each boundary, not each length, keeps blocks at 1 ms on average for a rate such as 44,100.
    const std::int64_t boundary = std::llround(number * rate_hz / kBlocksPerSecond);
    const auto samples = recording.read(std::clamp<std::int64_t>(boundary - index, 1, kMaxBlockSamples));
    if (samples.empty()) break;
    const auto next = index + static_cast<std::int64_t>(samples.size() / info.sample_bytes());
    if (speed > 0) wait_until(start, Seconds(next / rate_hz / speed), stop);
    if (!sender.send(block_here(samples, false))) break;
    index = next;
  }
  sender.send(block_here({}, true));
  sender.close();
  return index;
}

}  // namespace dechirp
