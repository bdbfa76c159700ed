#pragma once

#include <array>

#include "searches/range_doppler/sweep_filter.hpp"

namespace dechirp::range_doppler {

/// A deramped echo's tone starts only when the echo arrives, and that step has sidelobes. Until then the mixer hears
/// the end of the sweep before, which is a short tone at the delay less one period. Neither matters to a chip, whose
/// delays are thousandths of a sweep.
class LateEcho {
 public:
  LateEcho() = default;
  LateEcho(const SearchPlan& plan, const RadarMap& radar, double column);

  /// The most that those put into a cell so many Doppler bins above the echo's, over the echo's own amplitude.
  [[nodiscard]] double amplitude_at(double column, double bins, const PointResponse& in_doppler,
                                    double run_share) const;

 private:
  /// The start of a sweep, up to where a tone begins or ends.
  struct Stretch {
    double delay_s = 0;
    /// Amplitudes: at its tone's own delay, and one cell away if they fell as one over the distance from the start.
    double peak = 0;
    double skirt = 0;
  };

  const RadarMap* radar_ = nullptr;
  std::array<Stretch, 2> stretches_{};
  /// If sweeps start between samples, each ambiguity that a tone is aliased by moves it so many bins.
  double alias_bins_ = 0;
};

}  // namespace dechirp::range_doppler
