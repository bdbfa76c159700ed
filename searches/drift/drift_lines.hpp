#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pipeline/post/line_detector.hpp"

namespace dechirp::drift {

/// The noise of one boxcar on one line: a sum of `powers` of gamma noise.
struct LineNoise {
  double powers = 1;
  /// Of the sum that the bank returns.
  double deviation = 1;

  /// ln of the chance that noise gives that sigma, and the reverse.
  [[nodiscard]] double log_chance(double sigma) const;
  [[nodiscard]] double sigma_at(double log_chance) const;
};

/// A drift search on spectra, which are the input's own or a channeliser's. A span is one frame, whose spectra are the
/// rows of the plane.
struct DriftLines final : ChainSearch {
  /// Those that are searched, in the bank's order.
  FrequencyChannels channels{};
  double spectrum_s = 0;
  /// The input samples of one spectrum.
  std::int64_t samples = 1;
  /// The noise powers in one value, by the radiometer equation.
  double powers = 1;
  /// Rising. They are blanked unless `remove_dc` is off.
  std::vector<std::uint32_t> dc_channels{};

  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] std::string memory_advice(const SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override;
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override;
  [[nodiscard]] const TrialSharing* trial_sharing() const override;

  /// The channels that a rate crosses from one spectrum to the next.
  [[nodiscard]] double smear(double hz_per_s) const { return hz_per_s * spectrum_s / std::abs(channels.step_hz); }
  /// Of a row, for `grow_tree`: such that a sweep has the sign of its rate, whichever way the channels run.
  [[nodiscard]] double position(double row, std::uint32_t rows) const {
    return channels.step_hz > 0 ? 1 - row / (rows - 1) : row / (rows - 1);
  }
};

/// ln of the chance for each boxcar, such that all of them together give `false_alarms_per_hour`.
double log_chance_for_rate(const SearchPlan& plan, const LineBank& lines, const DriftLines& search);
/// The same for `threshold_db`, with that many noise powers in a value.
double log_chance_for_level(double threshold_db, double powers, std::uint32_t rows);
/// Of a boxcar of `width` cells at a level, in a frame that was measured so.
LineNoise line_noise(const LineBank& lines, const LineFrame& frame, std::uint32_t level, std::uint32_t width);

}  // namespace dechirp::drift
