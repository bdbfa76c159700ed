#include "scan/outline.hpp"

#include <algorithm>

namespace dechirp::scan {

Outline outline_of(const Path& path) {
  const bool is_chirp = path.is_chirp();
  const double rate = path.wanders ? 0 : path.rate();
  Outline outline{.shape = is_chirp ? Outline::Shape::chirp : Outline::Shape::carrier,
                  .start = path.start(),
                  .end = path.end(),
                  .band = path.wanders ? path.covered : path.band(),
                  .rate = rate,
                  .is_curved = is_chirp && path.is_curved(),
                  .wanders = path.wanders,
                  .rates = {rate, rate},
                  .best = path.best(),
                  .peak_power = path.peak_power,
                  .detections = path.detections};
  outline.points.emplace_back(path.start(), path.sweeps.front().at(path.start()));
  for (const Sweep& sweep : path.sweeps) {
    if (path.sweeps.size() > 1) outline.points.emplace_back(sweep.middle(), sweep.frequency);
    if (!outline.is_curved || sweep.is_tone()) continue;
    outline.rates = {std::min(outline.rates.first, sweep.rate), std::max(outline.rates.second, sweep.rate)};
  }
  outline.points.emplace_back(path.end(), path.sweeps.back().at(path.end()));
  if (outline.is_curved) {
    // A tight bend is followed in stretches that are each too short to count as moving.
    const auto [low, high] = std::minmax(outline.points.front().second, outline.points.back().second);
    outline.band = outline.band.with({low, high});
  }
  return outline;
}

}  // namespace dechirp::scan
