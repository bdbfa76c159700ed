#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "io/source.hpp"
#include "io/zmq/sender.hpp"

namespace dechirp {

/// Sends a recording in blocks of 1 ms, at `speed` times real time or unpaced for 0, until it ends or `stop` is set.
/// Gaps take no time. Then it sends `end`, and returns how many samples went; `on_sent` hears of each block's. Throws
/// InputError if the recording's rate is unknown, and what RejectionWatch throws.
std::int64_t play(Source& recording, const SenderOptions& destination, double speed, const std::atomic<bool>& stop,
                  const std::function<void(std::int64_t)>& on_sent = {});

struct PacketDestination {
  UdpAddress address{};
  /// By which packets to a multicast group leave.
  std::string interface;
  PacketFraming framing = PacketFraming::vita49;
  std::size_t payload_bytes = 0;
};

/// The same as UDP packets, which have no `end`, and of whose fate it learns nothing.
std::int64_t play_packets(Source& recording, const PacketDestination& destination, double speed,
                          const std::atomic<bool>& stop, const std::function<void(std::int64_t)>& on_sent);

}  // namespace dechirp
