#pragma once

#include <array>
#include <cstdint>

namespace dechirp {

/// What became of an input's UDP packets. kPacketCounters explains each.
struct PacketCounts {
  std::uint64_t received = 0;
  std::uint64_t lost = 0;
  std::uint64_t reordered = 0;
  std::uint64_t late = 0;
  std::uint64_t repeated = 0;
  std::uint64_t malformed = 0;
  std::uint64_t invalid = 0;
  std::uint64_t context = 0;
  std::uint64_t ignored = 0;
  std::uint64_t refused = 0;
  std::uint64_t kernel_dropped = 0;
};

struct PacketCounterName {
  const char* name;
  std::uint64_t PacketCounts::*member;
  const char* help;
};

inline constexpr std::array kPacketCounters{
    PacketCounterName{"received", &PacketCounts::received, "Packets read from the socket."},
    PacketCounterName{"lost", &PacketCounts::lost, "Packets missing from the stream when their turn came."},
    PacketCounterName{"reordered", &PacketCounts::reordered, "Packets that came out of order, and were put in it."},
    PacketCounterName{"late", &PacketCounts::late, "Packets that came after their turn."},
    PacketCounterName{"repeated", &PacketCounts::repeated, "Packets that had come before."},
    PacketCounterName{"malformed", &PacketCounts::malformed, "Packets that are damaged, or contradict the input."},
    PacketCounterName{"invalid", &PacketCounts::invalid, "Packets that their sender marked as invalid."},
    PacketCounterName{"context", &PacketCounts::context, "VITA 49 context packets."},
    PacketCounterName{"ignored", &PacketCounts::ignored, "Packets of another stream, thread or type."},
    PacketCounterName{"refused", &PacketCounts::refused,
                      "Packets from senders that are not allowed, or from a second sender."},
    PacketCounterName{"kernel_dropped", &PacketCounts::kernel_dropped, "Packets that the kernel dropped unread."}};

}  // namespace dechirp
