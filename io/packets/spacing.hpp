#pragma once

#include "io/packets/packet.hpp"

namespace dechirp::packets {

/// Tells how far apart two packets lie in the stream. A wide count says so by itself. VITA 49's has four bits, so it
/// gives the step but for a multiple of 16, and the stamps choose that multiple: no jitter can then move a packet.
class Spacing {
 public:
  /// Steps are held within this.
  static constexpr std::int64_t kFarthest = std::int64_t{1} << 40;

  Spacing(Counting counting, double sample_rate_hz) : counting_(counting), sample_rate_hz_(sample_rate_hz) {}

  /// In frames: 1 if `to` follows `from`.
  [[nodiscard]] std::int64_t step(const Mark& from, const Mark& to) const;
  /// The same by the count alone, the shorter way round.
  [[nodiscard]] std::int64_t counted_step(const Mark& from, const Mark& to) const;
  /// The step may be too short by a multiple of this. It is 0 if the step is sure.
  [[nodiscard]] std::int64_t ambiguity(const Mark& from, const Mark& to) const;
  /// Learns how far the stamps can be trusted, from each packet and the newest before it.
  void learn(const Mark& from, const Mark& to);

  /// Whether the stamp of `to` is further from where `missing` frames after `from` put it than jitter explains.
  [[nodiscard]] bool stamp_jumps(const Mark& from, const Mark& to, std::int64_t missing) const;
  /// Whether the time between their stamps is about one of the steps that their counts allow.
  [[nodiscard]] bool stamps_agree(const Mark& from, const Mark& to) const;
  /// Whether the time by which the stamp of `leapt` has left that of `before` is borne out by the packet after it.
  [[nodiscard]] bool leap_lasts(const Mark& before, const Mark& leapt, const Mark& after) const;
  /// The samples between them, by the count and by the stamps.
  [[nodiscard]] std::int64_t counted_gap(const Mark& from, const Mark& to, std::int64_t missing) const;
  [[nodiscard]] std::optional<std::int64_t> stamped_gap(const Mark& from, const Mark& to) const;

 private:
  /// In packets, from the nearest such step. Both have a clock.
  [[nodiscard]] double stamp_error(const Mark& from, const Mark& to) const;
  /// In samples, if the stamps can be trusted for it.
  [[nodiscard]] std::optional<double> elapsed(const Mark& from, const Mark& to) const;

  Counting counting_;
  double sample_rate_hz_;
  /// The mean error of the time from one stamp to the next, in packets, and the number of packets that it rests on.
  double jitter_ = 0;
  double learnt_from_ = 1;
  bool warned_ = false;
};

}  // namespace dechirp::packets
