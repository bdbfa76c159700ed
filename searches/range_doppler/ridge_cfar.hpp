#pragma once

#include <vector>

#include "pipeline/planning/plan.hpp"
#include "searches/range_doppler/ordered_cfar.hpp"

namespace dechirp::range_doppler {

/// A ridge is a line of the map that is louder than the noise around it: phase noise along Doppler, or a carrier or
/// dense clutter along range. A peak on one must pass a CFAR test of that line's own cells.
class RidgeCfar {
 public:
  /// A ridge is allowed the false alarms of all the `lines` beside it.
  RidgeCfar(const SearchPlan& plan, const OrderedCfar& area, std::uint32_t cells, double lines);

  /// `median` is the line's and `reference` the area's. Other targets fill `covered` of the line's cells, which are
  /// censored: its median is then a higher rank among the rest.
  [[nodiscard]] bool explains(double power, double median, double reference, std::size_t covered) const;

 private:
  /// Over the mean cell of a line that is plain noise: the median's usual value, and what it seldom exceeds.
  struct Levels {
    double usual;
    double loud;
  };

  double area_level_;
  /// By how many cells are covered.
  std::vector<Levels> levels_;
  /// Over the line's mean.
  double threshold_ = 0;
};

}  // namespace dechirp::range_doppler
