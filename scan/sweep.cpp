#include "scan/sweep.hpp"

namespace dechirp::scan {

const Sweep& Track::nearest(double time) const {
  const auto after = std::ranges::lower_bound(sweeps, time, {}, &Sweep::end);
  if (after == sweeps.end()) return sweeps.back();
  return after != sweeps.begin() && time - after[-1].end < after->start - time ? after[-1] : *after;
}

/// A tone's frequency is uncertain by a cell, which must not pass for movement.
Band Track::band() const {
  Band band{best().frequency, best().frequency};
  for (const Sweep& sweep : sweeps) {
    const double reach = (sweep.is_tone() ? -1 / sweep.length() : sweep.span() / 2) + sweep.width / 2;
    band = band.with({sweep.frequency - reach, sweep.frequency + reach});
  }
  return band;
}

double Track::snr() const {
  double sum = 0;
  for (const Sweep& sweep : sweeps) sum += sweep.snr;
  return sum;
}

double Track::rate() const {
  const Sweep& model = best();
  if (sweeps.size() == 1 || !(model.is_tone() || is_curved())) return model.rate;
  return chord_rate();
}

double Track::chord_rate() const { return (sweeps.back().at(end()) - sweeps.front().at(start())) / length(); }

bool Track::is_curved() const {
  const double model = best().rate;
  double astray = 0;
  double bend = 0;
  for (const Sweep& sweep : sweeps) {
    const double allowed = 0.1 * std::abs(model) + kLeastChirpCells / std::pow(sweep.length(), 2);
    if (std::abs(sweep.rate - model) > allowed) astray += sweep.length();
    if (!sweep.is_tone()) bend += (sweep.rate - model) * sweep.snr;
  }
  return astray > 0.25 * length() || (!best().is_tone() && std::abs(bend) > 0.1 * std::abs(model) * snr());
}

bool Track::is_chirp() const {
  if (wanders) return false;
  if (sweeps.size() == 1) return !sweeps.front().is_tone();
  const double covered = band().width();
  const double net = std::abs(chord_rate()) * length();
  // Movement the other way, beyond each sweep's own uncertainty.
  const double sign = std::copysign(1.0, rate());
  double furthest = sign * sweeps.front().frequency;
  double setback = 0;
  double longest = 0;
  for (const Sweep& sweep : sweeps) {
    setback = std::max(setback, furthest - sign * sweep.frequency - 1 / sweep.length());
    furthest = std::max(furthest, sign * sweep.frequency);
    longest = std::max(longest, sweep.length());
  }
  const bool keeps_on = !std::ranges::all_of(sweeps, &Sweep::is_tone) || (sweeps.size() > 3 && best().is_slow());
  return keeps_on && net > 0.6 * covered && setback < 0.25 * covered &&
         (covered - 2 * best().width) * longest >= kLeastChirpCells;
}

}  // namespace dechirp::scan
