#include "searches/dispersion/pulse_vetoes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/host/peak_finder.hpp"

namespace dechirp::dispersion {
namespace {

using Stretch = FrameProfile::Stretch;

/// The least level that undispersed power gives the pulse's boxcar. Dedispersion spreads each instant over the sweep,
/// so the boxcar weighs the profile by a trapezium. The pulse's own energy is in the profile too, and is taken out.
/// Infinite where the sweep is too short to tell the two apart.
double undispersed_level(const Candidate& pulse, double start, double sweep, const FrameProfile& profile,
                         Stretch stretch) {
  constexpr double kLargestOwnShare = 0.8;
  const double width = pulse.peak.width;
  const auto weight_before = [&](double place) {
    const auto ramp = [&](double from) { return std::pow(std::max(place - start - from, 0.0), 2) / 2; };
    return (ramp(0) - ramp(width) - ramp(sweep) + ramp(width + sweep)) / (sweep * width);
  };
  double excess = 0;
  double squares = 0;
  for (std::int64_t part = stretch.first; part < stretch.end; ++part) {
    const double weight = weight_before(profile.start_of(part + 1)) - weight_before(profile.start_of(part));
    excess += weight * (profile[part] - 1);
    squares += weight * weight;
  }
  const double own = squares * width / profile.part_cells();
  if (own > kLargestOwnShare || sweep < profile.part_cells()) return std::numeric_limits<double>::infinity();
  const double doubt = 2 * profile.sigma(1) * std::sqrt(squares * (1 - own));
  return 1 + (excess - own * pulse.energy() / pulse.noise - doubt) / (1 - own);
}

/// The level that lasts from the stretch to one end of the frame, on the louder side.
double lasting_level(const FrameProfile& profile, Stretch stretch) {
  double louder = 0;
  for (const Stretch side : {Stretch{0, stretch.first}, Stretch{stretch.end, profile.whole().end}}) {
    double least = std::numeric_limits<double>::infinity();
    for (std::int64_t i = 0; i < 4; ++i) least = std::min(least, profile.mean(side.quarter(i)));
    louder = std::max(louder, least);
  }
  return louder;
}

/// The score at DM 0, over the pulse's, of a burst that has the pulse's energy and is briefer than the sweep; or 0.
double score_of_burst(const Candidate& pulse, double sweep, const FrameProfile& profile, Stretch stretch) {
  const double part_noise = pulse.noise / pulse.peak.width * profile.part_cells();
  double best_score = 0;
  Stretch best;
  for (std::int64_t size = 1; size <= stretch.size(); size += (size + 1) / 2) {
    for (Stretch run{stretch.first, stretch.first + size}; run.end <= stretch.end; ++run.first, ++run.end) {
      const double powers = std::pow(profile.sigma(static_cast<double>(size)), -2);
      const double score = window_score(profile.mean(run) * powers, powers);
      if (score > best_score) best_score = score, best = run;
    }
  }
  const double energy = (profile.mean(best) - 1) * part_noise * static_cast<double>(best.size());
  const bool is_brief = 2 * best.size() < stretch.size() && best.size() * profile.part_cells() < 0.75 * sweep;
  return is_brief && energy > 0.6 * pulse.energy() && energy < 4 * pulse.energy() ? best_score / pulse.score : 0;
}

}  // namespace

std::string_view veto_pulse(const Candidate& pulse, double first, double last, const FrameProfile& profile,
                            bool seeks_undispersed) {
  const double start = pulse.peak.cell + first;
  const double sweep = std::max(last - first, 1.0);
  const Stretch stretch = profile.touching(start, start + sweep + pulse.peak.width);
  const auto explains = [&](double level) { return pulse.peak.sum < pulse.threshold * level; };

  const double undispersed = undispersed_level(pulse, start, sweep, profile, stretch);
  if (explains(profile.level_outside(stretch)) || explains(std::min(undispersed, lasting_level(profile, stretch))))
    return "baseline";
  if (std::isinf(undispersed)) return {};
  const double burst = score_of_burst(pulse, sweep, profile, stretch);
  const bool is_mostly_level = (undispersed - 1) * pulse.noise > 0.6 * pulse.energy();
  if (!seeks_undispersed && (explains(undispersed) || is_mostly_level || burst > 1.5)) return "undispersed";
  // A burst in a sliver of the band is as sharp at DM 0 as at any other.
  return burst > 0.4 ? "narrowband" : "";
}

}  // namespace dechirp::dispersion
