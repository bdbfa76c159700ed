#pragma once

#include <optional>

#include "config/search.hpp"
#include "kernels/operations/sweep_map.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/search.hpp"

// An FMCW radar's targets, by range and velocity. The map's columns are delays, and its bins Doppler shifts.
namespace dechirp::range_doppler {

extern const SearchKind kKind;

/// The range of a target whose echo is one second late.
inline constexpr double kMetresPerDelayS = 299'792'458.0 / 2;

struct Interval {
  double min = 0;
  double max = 0;

  [[nodiscard]] double width() const { return max - min; }
  [[nodiscard]] double middle() const { return (min + max) / 2; }
};

struct RadarSearch final : Search {
  double rate_hz_per_s = 0;
  double sweep_s = 0;
  std::uint32_t sweeps = 0;
  double idle_s = 0;
  bool idle_sampled = false;
  bool deramped = false;
  bool remove_clutter = false;
  std::optional<Interval> range_m;
  CosineWindow window;

  /// From one sweep's start to the next, on the air.
  [[nodiscard]] double period_s() const { return sweep_s + idle_s; }
  [[nodiscard]] double doppler_bin_hz() const { return 1 / (sweeps * period_s()); }
  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override;
  [[nodiscard]] std::shared_ptr<Joiner> joiner(const SearchPlan& plan, double center_hz) const override;
};

struct RadarMap final : ChainSearch {
  RadarSearch keys;
  /// Column c holds the delay `first_delay_s + c * step_s`. The step may be negative.
  double first_delay_s = 0;
  double step_s = 0;
  /// One over the part of the sweep that is used, whose frequencies are `swept_hz` from the input's centre.
  double resolution_s = 0;
  Interval swept_hz;
  /// Echoes this far apart fall into one column.
  double ambiguity_s = 0;
  /// The columns that are searched. Those around them serve as reference cells.
  std::uint32_t first_column = 0;
  std::uint32_t end_column = 0;
  /// -1 where a band holds the mirror images of real samples' tones.
  double doppler_sign = 1;

  [[nodiscard]] double delay_s(double column) const { return first_delay_s + column * step_s; }
  /// Columns to a cell of resolution.
  [[nodiscard]] double oversampling() const { return resolution_s / std::abs(step_s); }
  /// For each column, whether its peaks are reported.
  [[nodiscard]] std::vector<bool> searched_columns(const SearchPlan& plan) const;

  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override;
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override;
  [[nodiscard]] std::string memory_advice(const SearchPlan& /*plan*/) const override {
    return "Lower its sweeps, or narrow its range_m.";
  }
  [[nodiscard]] bool has_power_arrays() const override { return true; }
};

/// With `remove_clutter`, nothing is reported within this many bins of zero Doppler.
inline constexpr std::uint32_t kClutterBins = 1;

}  // namespace dechirp::range_doppler
