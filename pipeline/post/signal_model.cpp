#include "pipeline/post/signal_model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/host/peak_finder.hpp"

namespace dechirp {
namespace {

/// The top of the parabola through (-before_gap, before), (0, here) and (after_gap, after), kept nearest to 0.
double vertex(double before_gap, double after_gap, double before, double here, double after) {
  const double rise = (here - before) / before_gap;
  const double fall = (here - after) / after_gap;
  if (rise + fall <= 0) return 0;
  return std::clamp((rise * after_gap - fall * before_gap) / (2 * (rise + fall)), -before_gap / 2, after_gap / 2);
}

}  // namespace

void AcceptedPeak::measure_sidelobes() {
  clean_sidelobes = energy() / (std::numbers::pi * std::numbers::pi);
  const double step = std::max(1U, peak.width / 2);
  const double near = peak.width / 2.0 + kGuardSteps * step;
  const double far = near + kReferenceSteps * step;
  const double excess = std::min(peak.reference_before, peak.reference_after) - quiet_reference;
  // Sidelobes oscillate, so their maxima are twice their mean.
  rough_sidelobes = std::max(2 * excess * near * far, kExcisionSidelobes * excised * energy());
}

double maximum_offset(const Peak& peak, double cell_noise) {
  const auto amplitude = [&](double power) { return std::sqrt(std::max(power - cell_noise, 0.0)); };
  const double before = amplitude(peak.maximum_before);
  const double here = amplitude(peak.maximum);
  const double after = amplitude(peak.maximum_after);
  // A peak one cell wide is a sinc, whose weaker neighbour has at most a third of its amplitude.
  if (std::min(before, after) >= 0.36 * here) return vertex(1, 1, before, here, after);
  const double offset = std::max(before, after) / (here + std::max(before, after));
  // Near a cell's centre the neighbours differ by little more than the noise, which leaves the side in doubt.
  const double expected_difference = here * 2 * offset * offset / (1 - offset * offset);
  return offset * std::tanh((after - before) * expected_difference);
}

double refine_trial(std::span<const double> trials, std::size_t trial, double below, double here, double above) {
  if (below <= 0 || above <= 0) return trials[trial];
  return trials[trial] + vertex(trials[trial] - trials[trial - 1], trials[trial + 1] - trials[trial], std::log(below),
                                std::log(here), std::log(above));
}

double valid_share(const SearchPlan& plan, const Timeline& timeline, const Candidate& candidate, double first,
                   double end) {
  const auto present = [&](double from, double to) {
    const std::int64_t low = std::llround(from) * plan.decimation();
    const std::int64_t high = std::max(std::llround(to), std::llround(from) + 1) * plan.decimation();
    return static_cast<double>(timeline.count(low, high)) / static_cast<double>(high - low);
  };
  // Gaps have their places. What else the frame lacks, blanked or not finite, is taken to be spread evenly.
  const auto frame_start = static_cast<double>(candidate.row_start - plan.lead);
  const double arrived = present(frame_start, frame_start + plan.bank.length);
  return present(first, end) * (arrived > candidate.valid_fraction ? candidate.valid_fraction / arrived : 1);
}

}  // namespace dechirp
