#pragma once

#include <span>
#include <vector>

#include "searches/range_doppler/range_doppler.hpp"

namespace dechirp::range_doppler {

/// Averages maps and delivers them as power arrays: a row for each range, and a column for each Doppler shift, both
/// rising. A group that a gap or the end cuts short is the mean of the maps that it has.
class MapPublisher {
 public:
  /// All must outlive it.
  MapPublisher(const SearchPlan& plan, const RadarMap& radar, const EpochContext& context)
      : plan_(plan), radar_(radar), context_(context), settings_(plan.settings.power.value()) {}

  /// `powers` is as the chain has it.
  void add(std::int64_t span, std::span<const float> powers);
  void flush();

 private:
  /// The mean of noise in the whole map.
  double noise_of(std::span<const float> powers);

  const SearchPlan& plan_;
  const RadarMap& radar_;
  const EpochContext& context_;
  const PowerSettings& settings_;
  std::int64_t first_span_ = 0;
  std::int64_t maps_ = 0;
  std::vector<float> sums_;
  std::vector<float> sample_;
};

}  // namespace dechirp::range_doppler
