#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/packets/spacing.hpp"
#include "signal/packet_counts.hpp"

namespace dechirp::packets {

/// Puts packets in order, joins the parts of each frame, and counts those that have no place. Frames are numbered from
/// the first:
///
///   delivered or lost | next: awaited | held ... newest
///
/// One packet is never believed that the stream has leapt or begun again. It is set aside until the next agrees.
class ReorderWindow {
 public:
  class Output {
   public:
    virtual ~Output() = default;
    /// `gap` samples are missing before the frame. Without it, the frame starts a stream.
    virtual void on_frame(std::span<const Packet> parts, std::optional<std::int64_t> gap) = 0;
    virtual void on_malformed(const std::string& cause) = 0;
  };

  /// What a packet says of its sender. One that fills a hole or repeats a packet shares the stream. Nothing is known
  /// yet of a place that lies ahead, and nothing more of one that is behind.
  enum class Claim : std::uint8_t { shares, contradicts, ahead, behind };

  /// Up to `frames` are held behind one that is missing.
  ReorderWindow(Counting counting, double sample_rate_hz, std::uint32_t frames, PacketCounts& counts, Output& output);

  /// Copies the payload only if it must wait.
  void add(const Packet& packet, Clock::time_point now);
  /// Gives up on what has been awaited for too long.
  void tick(Clock::time_point now);
  /// Gives up on all of it.
  void flush();
  [[nodiscard]] bool holds() const { return !held_.empty() || !aside_.empty(); }
  /// Counts the first packets as malformed, if they are still held.
  void reject_start(const std::string& cause);

  /// Whether `add` would place it at once.
  [[nodiscard]] bool fits(const Packet& packet);
  /// The `witness`, if any, fits and is about to be added.
  [[nodiscard]] Claim claim_of(const Packet& packet, const Packet* witness);

 private:
  /// What a packet is to the stream so far.
  enum class Fit : std::uint8_t { fits, late, repeats, far_ahead, far_behind, conflicts };

  struct Frame {
    Mark mark{};
    Clock::time_point since{};
    std::vector<Packet> parts{};
    std::vector<std::vector<std::byte>> payloads{};
    std::size_t present = 0;
    std::size_t bytes = 0;
  };
  struct Aside {
    Packet packet{};
    std::vector<std::byte> payload{};
    std::int64_t number = 0;
    Fit fit = Fit::fits;
  };
  /// Packets in a row that agree with each other, and not with the stream. It outlasts their payloads.
  struct Run {
    Mark last{};
    std::uint64_t fingerprint = 0;
    std::size_t length = 0;
    Clock::time_point since{};
  };
  struct Arrival {
    std::int64_t number = INT64_MIN;
    std::uint64_t fingerprint = 0;
  };

  [[nodiscard]] Arrival& arrival(std::int64_t number, const Packet& packet);
  [[nodiscard]] std::int64_t number_of(const Packet& packet);
  [[nodiscard]] Fit fit_of(const Packet& packet, std::int64_t number);
  [[nodiscard]] double seconds_to(std::int64_t number) const;

  void set_aside(const Packet& packet, std::int64_t number, Fit fit);
  void follow_run();
  void settle_aside(double longest_leap_s);
  void rescue_glitch(const Mark& next);
  void restart();

  void place(const Packet& packet, std::int64_t number);
  void hold(const Packet& packet, std::int64_t number);
  void release(bool everything);
  [[nodiscard]] bool is_doubtful(const Packet& packet, std::int64_t number) const;
  void deliver(std::span<const Packet> parts, std::int64_t number, const Mark* successor);
  void discard(const Frame& frame, std::int64_t number);
  void count_late();

  Spacing spacing_;
  double sample_rate_hz_;
  std::int64_t window_;
  /// How far from the newest a packet may lie without a second to vouch for it.
  std::int64_t reach_;
  PacketCounts& counts_;
  Output& output_;
  Clock::time_point now_;

  std::optional<Mark> newest_;
  std::int64_t newest_number_ = 0;
  /// Unset while the first frames are held, since an earlier one may yet come.
  std::optional<std::int64_t> next_;
  std::int64_t first_number_ = 0;
  std::optional<Mark> delivered_;
  std::int64_t delivered_number_ = 0;
  std::size_t discarded_in_a_row_ = 0;
  bool warned_of_late_ = false;

  std::map<std::int64_t, Frame> held_;
  std::size_t held_bytes_ = 0;
  std::vector<Aside> aside_;
  Run run_;
  /// The latest, by number and part.
  std::vector<Arrival> arrivals_;
};

}  // namespace dechirp::packets
