#include "cli/playback.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <thread>
#include <utility>

#include "cli/rejection_watch.hpp"
#include "dechirp/error.hpp"
#include "io/packets/packetiser.hpp"
#include "io/packets/udp/sender.hpp"
#include "io/recordings/utc.hpp"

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

/// A radio behind a pipe has its own clock. Pacing it by ours would build a backlog whenever that one runs fast, and
/// never clear one; with this margin its samples soon go as they come, and a piped file is still paced.
double paced_speed(SourceInfo::Origin origin, double speed) {
  constexpr double kPipeMargin = 1.05;
  if (origin == SourceInfo::Origin::radio) return 0;
  return origin == SourceInfo::Origin::pipe ? kPipeMargin * speed : speed;
}

double stated_rate_hz(const SourceInfo& info) {
  if (!info.sample_rate_hz)
    throw InputError("the recording does not state its sample rate.\nGive --rate, such as 2.4e6.");
  return *info.sample_rate_hz;
}

/// Gives each block to `send` when it is due, until that returns false. If the recording fails, the failure is
/// returned, so that what was read before it can still be searched to its end.
std::exception_ptr pace(Source& recording, double speed, const std::atomic<bool>& stop,
                        const std::function<bool(Block& block, std::int64_t samples)>& send) {
  const SourceInfo& info = recording.info();
  const double rate_hz = stated_rate_hz(info);
  speed = paced_speed(info.origin, speed);
  const Clock::time_point start = Clock::now();
  for (std::int64_t sent = 0; !stop;) {
    // Rounding each boundary, not each length, keeps blocks at 1 ms on average for a rate such as 44,100.
    const double number = std::floor((sent + 0.5) * kBlocksPerSecond / rate_hz) + 1;
    const double count = std::round(number * rate_hz / kBlocksPerSecond) - sent;
    Block block;
    try {
      block = recording.read(static_cast<std::size_t>(std::clamp<double>(count, 1, kMaxBlockSamples)));
    } catch (const std::exception&) {
      return std::current_exception();
    }
    const std::int64_t samples = info.samples_in(block);
    if (samples == 0) break;
    sent += samples;
    if (speed > 0) wait_until(start, Seconds(sent / rate_hz / speed), stop);
    if (!send(block, samples)) break;
  }
  return nullptr;
}

}  // namespace

std::int64_t play(Source& recording, const SenderOptions& destination, double speed, const std::atomic<bool>& stop,
                  const std::function<void(std::int64_t)>& on_sent) {
  const SourceInfo& info = recording.info();
  const double rate_hz = stated_rate_hz(info);
  Sender sender(destination, info.stream(), stop);
  RejectionWatch rejections(sender, destination);

  std::int64_t sent = 0;
  Block end{.index = 0, .center_frequency_hz = info.center_frequency_hz, .end = true};
  const std::exception_ptr failure = pace(recording, speed, stop, [&](Block& block, std::int64_t samples) {
    block.lower_sideband = info.lower_sideband;
    if (!sender.send(block)) return false;
    sent += samples;
    end.index = block.index.value_or(0) + samples;
    end.time_ns = seconds_after(block.time_ns, samples / rate_hz);
    end.center_frequency_hz = block.center_frequency_hz;
    if (on_sent) on_sent(samples);
    rejections.check();
    return true;
  });
  sender.send(end);
  // The service can name only a connection that is still open.
  if (!stop) rejections.await(sent);
  sender.close();
  if (failure) std::rethrow_exception(failure);
  rejections.conclude();
  return sent;
}

std::int64_t play_packets(Source& recording, const PacketDestination& destination, double speed,
                          const std::atomic<bool>& stop, const std::function<void(std::int64_t)>& on_sent) {
  stated_rate_hz(recording.info());
  packets::UdpSender sender(destination.address, destination.interface);
  const auto packetiser =
      packets::Packetiser::make(destination.framing, recording.info().stream(), destination.payload_bytes,
                                [&](packets::Bytes datagram) { sender.add(datagram); });
  std::int64_t read = 0;
  bool warned = false;
  const std::exception_ptr failure = pace(recording, speed, stop, [&](const Block& block, std::int64_t samples) {
    packetiser->add(block);
    sender.flush();
    read += samples;
    on_sent(samples);
    if (sender.was_refused() && !std::exchange(warned, true))
      spdlog::warn("nothing listens at {}, so packets are being lost", destination.address.text());
    return true;
  });
  packetiser->finish();
  sender.flush();
  if (packetiser->left_out() > 0)
    spdlog::warn("left out {} samples that did not fill a packet, beside a gap or at the end", packetiser->left_out());
  if (failure) std::rethrow_exception(failure);
  return read - packetiser->left_out();
}

}  // namespace dechirp
