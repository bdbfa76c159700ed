#pragma once

#include <span>
#include <vector>

#include "searches/range_doppler/range_doppler.hpp"

namespace dechirp::range_doppler {

/// Fills in the taper of deramped sweeps, or else the matched filter. Either keeps the power of noise in its band.
void design_sweep_filter(const SearchPlan& plan, const RadarMap& radar, SweepMap& map);

/// A raw echo starts and stops sheerly, and the matched filter spreads each of those clicks over a sweep's length.
/// These are their amplitudes over the echo's, for each distance in columns. They are 0 for deramped sweeps.
std::vector<double> sidelobes_from_ends(const SearchPlan& plan, const RadarMap& radar);

/// If a click is not filtered before it is sampled, it changes with the fraction of a sample at which it falls. These
/// are the shares of its amplitude that then appear at each distance in Doppler bins, from 0 to `sweeps`.
std::vector<double> spurs_of_ends(const SearchPlan& plan, const RadarMap& radar);

/// What a point target looks like along one axis of the map. Distances are in cells of resolution.
class PointResponse {
 public:
  static PointResponse in_range(const SearchPlan& plan, const RadarMap& radar);
  static PointResponse in_doppler(const CosineWindow& window);

  /// The highest amplitude at that distance or beyond, over the peak's.
  [[nodiscard]] double envelope(double cells) const;
  /// Of the noise's amplitudes.
  [[nodiscard]] double correlation(double cells) const;

 private:
  explicit PointResponse(std::vector<double> weights);

  std::vector<double> weights_;
  std::vector<double> envelope_;
};

}  // namespace dechirp::range_doppler
