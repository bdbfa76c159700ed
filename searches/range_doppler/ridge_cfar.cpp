#include "searches/range_doppler/ridge_cfar.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/operations/sweep_map.hpp"

namespace dechirp::range_doppler {

RidgeCfar::RidgeCfar(const SearchPlan& plan, const OrderedCfar& area, std::uint32_t cells, double lines)
    : area_level_(area.level()) {
  constexpr std::uint32_t kLeastCells = 4;
  constexpr double kPlainLines = 0.99;
  // The few cells of a short line would ask far more of a peak than a ridge gives.
  constexpr double kMostOverArea = 3;
  if (cells < kLeastCells) return;
  OrderedCfar line{area.powers, cells};
  threshold_ = std::min(line.ratio_at(plan.log_false_alarm + std::log(lines)) * line.level(),
                        kMostOverArea * plan.bank.chain_of<SweepMap>().cfar.threshold * area_level_);
  for (; line.references >= line.rank; --line.references) levels_.push_back({line.level(), line.level(kPlainLines)});
}

bool RidgeCfar::explains(double power, double median, double reference, std::size_t covered) const {
  if (covered >= levels_.size()) return false;
  const Levels& levels = levels_[covered];
  return median > levels.loud * reference / area_level_ && power < threshold_ * median / levels.usual;
}

}  // namespace dechirp::range_doppler
