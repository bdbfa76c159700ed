#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/source.hpp"
#include "signal/simulator.hpp"

namespace dechirp {

struct SimulationOptions {
  /// Each period holds one chirp at each rate, then one pulse at each DM, evenly spaced.
  std::vector<double> chirp_rates_hz_per_s{};
  std::vector<double> pulse_dms{};
  double period_s = 1;
  /// Chirps last this many samples and start at a multiple of it, so each fills a frame of that length.
  std::uint32_t chirp_length = 4096;
  /// Of each signal, once it is gathered into one cell.
  double snr_db = 25;
  /// Without it the radio never stops.
  std::optional<double> duration_s{};
  std::uint32_t seed = 1;
};

/// Noise with chirps and dispersed pulses in it. Each channel has the same signals and its own noise.
class SimulatedRadio final : public Source {
 public:
  /// What `stream` leaves out is ci16_le at 2.5 MS/s. Throws InputError.
  SimulatedRadio(SimulationOptions options, const StreamFacts& stream);

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  Block read(std::size_t count) override;

  [[nodiscard]] std::int64_t length() const { return length_; }
  /// The signals whose places are among the samples [first, last).
  [[nodiscard]] Scene planted(std::int64_t first, std::int64_t last) const;

 private:
  SimulationOptions options_;
  SourceInfo info_;
  Scene noise_;
  std::int64_t length_;
  /// UTC of the first sample, which is when that is read.
  std::optional<std::int64_t> start_time_ns_;
  /// In samples: between one signal's place and the next, and from its place to its farthest sample.
  double spacing_ = 0;
  std::int64_t reach_ = 0;
  std::int64_t position_ = 0;
  std::vector<Iq> channel_;
  std::vector<Iq> interleaved_;
  std::vector<std::byte> bytes_;
};

}  // namespace dechirp
