#include "pipeline/planning/chances.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "pipeline/planning/ambiguity.hpp"

namespace dechirp {
namespace {

constexpr double kPi = std::numbers::pi;

/// What one more cell adds to the chances along a smooth axis, given its amplitude's correlation with the last.
double smooth_novelty(double correlation, double height) {
  return std::erf(std::sqrt(height * std::max(1 - correlation, 0.0) / (2 * (1 + correlation))));
}

/// The same along a random walk that loses `decay` of its correlation with each step (Siegmund's approximation).
double rough_novelty(double decay, double height) {
  const double x = std::sqrt(height * decay / 2);
  const double below = 1 - std::erfc(x / std::numbers::sqrt2) / 2;
  return 2 * x * (below - 0.5) / (x * below + std::exp(-x * x / 2) / std::sqrt(2 * kPi));
}

/// The distances between neighbouring trials, to a tenth, and how often each occurs.
std::map<double, double> trial_gaps(const std::vector<double>& trials) {
  std::map<double, double> gaps;
  for (std::size_t j = 1; j < trials.size(); ++j) {
    ++gaps[std::exp(std::round(10 * std::log(trials[j] - trials[j - 1])) / 10)];
  }
  return gaps;
}

/// How much amplitude a frame keeps when it is off by a sweep of `sweep` bins and a shift of `shift` bins.
double mismatch_correlation(const std::vector<float>& window, double sweep, double shift) {
  constexpr std::size_t kPoints = 128;
  if (sweep + std::abs(shift) > 32) return 0;
  std::complex<double> sum;
  double weights = 0;
  for (std::size_t i = 0; i < kPoints; ++i) {
    const double u = (static_cast<double>(i) + 0.5) / kPoints - 0.5;
    const double weight = window.empty() ? 1 : std::pow(window[(2 * i + 1) * window.size() / (2 * kPoints)], 2);
    sum += std::polar(weight, kPi * (sweep * u + 2 * shift) * u);
    weights += weight;
  }
  return std::abs(sum) / weights;
}

/// Trials, as pairs of the correlation with the previous trial and a count.
using Neighbours = std::vector<std::pair<double, double>>;

double independent_trials(const Neighbours& neighbours, double height) {
  double trials = 1;
  for (const auto& [correlation, count] : neighbours) trials += count * smooth_novelty(correlation, height);
  return trials;
}

double spans_per_second(const SearchPlan& plan) {
  return plan.passband.sample_rate_hz / plan.bank.hop / plan.bank.integrate;
}

Chances chances(const SearchPlan& plan, const QuadraticPhases& drift) {
  const BankPlan& bank = plan.bank;
  const double frame_s = bank.length / plan.passband.sample_rate_hz;
  Neighbours neighbours;
  for (const auto& [gap, count] : trial_gaps(plan.trials)) {
    const double sweep = gap * frame_s * frame_s;
    const std::uint32_t points = std::min(bank.integrate, 16U);
    double power = 0;
    for (std::uint32_t i = 0; i < points; ++i) {
      const double frames_from_centre = ((i + 0.5) / points - 0.5) * bank.integrate * bank.hop / bank.length;
      power += std::pow(mismatch_correlation(drift.window, sweep, sweep * frames_from_centre), 2) / points;
    }
    neighbours.emplace_back(std::sqrt(power), count);
  }
  // A track that leaves the band gathers less noise, and is all but never above threshold.
  const double share = usable_share(plan);
  double inside = 0;
  for (const double rate : plan.trials) {
    const double swept = std::abs(rate) * bank.span_length() / std::pow(plan.passband.sample_rate_hz, 2);
    inside += share == 1 ? 1 : std::max(share - 0.9 * swept, 0.02 * share);
  }
  const double cells_per_s = inside / plan.trials.size() * bank.length * spans_per_second(plan);
  const double next_bin = mismatch_correlation(drift.window, 0, 1);
  return [=](std::uint32_t /*width*/, double height) {
    return cells_per_s * smooth_novelty(next_bin, height) * independent_trials(neighbours, height);
  };
}

/// A change of DM moves energy across the two ends of a window: smoothly while the sweep changes by a sample or two,
/// and from then on as a random walk.
Chances chances(const SearchPlan& plan, const PhaseFilters& /*dispersion*/) {
  const double rate_hz = plan.passband.sample_rate_hz;
  const EdgeDelays delays = plan.delays_per_dm();
  const double share = usable_share(plan);
  // In independent samples, as are the widths below.
  const double sweep_per_dm = share * (delays.late + delays.early);
  const std::uint32_t narrowest = plan.bank.boxcars.front().width;
  return [=, gaps = trial_gaps(plan.trials)](std::uint32_t width, double height) {
    constexpr double kSmoothSweep = 1.5;
    const double samples = std::max(1.0, share * width);
    double trials = 1;
    for (const auto& [gap, count] : gaps) {
      const double sweep = gap * sweep_per_dm;
      const double stride = std::max(sweep, kSmoothSweep);
      const double rough = rough_novelty(stride / (8 * samples), height) * sweep / stride;
      const double smooth = smooth_novelty(1 - (1 - mismatch_correlation({}, sweep, 0)) / samples, height);
      trials += count * std::min(rough, smooth);
    }
    // Windows narrower than the band resolves all see the same noise, and the narrowest has counted it.
    const double step = std::max(1U, width / 2);
    const bool resolved = width > 1 && share * width >= 1;
    const double next_window = resolved ? 0.7 : std::abs(band_correlation(share, step));
    const double own = resolved || width == narrowest ? 1 : std::pow(share * width, 2);
    return own * rate_hz / step * smooth_novelty(next_window, height) * trials;
  };
}

Chances chances(const SearchPlan& plan, const MatchedFilters& replica) {
  Ambiguity ambiguity(plan);
  const double next_cell = std::sqrt(ambiguity.powers(0, 0, 0)[1]);
  Neighbours neighbours;
  for (const auto& [gap, count] : trial_gaps(plan.trials)) {
    // A sweep answers a Doppler shift just as well at another lag, which may lie between cells.
    const std::vector<float> powers = ambiguity.powers(0, 0, gap);
    const std::size_t best = std::ranges::max_element(powers) - powers.begin();
    const double before = std::sqrt(powers[(best + powers.size() - 1) % powers.size()]);
    const double after = std::sqrt(powers[(best + 1) % powers.size()]);
    const double top = std::sqrt(powers[best]);
    neighbours.emplace_back(top + std::pow(after - before, 2) / (8 * (2 * top - before - after) + 1e-9), count);
  }
  const double cells_per_s = spans_per_second(plan) * plan.bank.hop * replica.responses.size();
  return [=](std::uint32_t /*width*/, double height) {
    return cells_per_s * smooth_novelty(next_cell, height) * independent_trials(neighbours, height);
  };
}

}  // namespace

Chances chances_per_second(const SearchPlan& plan) {
  return std::visit([&](const auto& trials) { return chances(plan, trials); }, plan.bank.trials);
}

double usable_share(const SearchPlan& plan) {
  return static_cast<double>(std::ranges::count(plan.bank.conditioning.value().usable, 1)) / plan.bank.length;
}

double band_correlation(double share, double lag) {
  return lag == 0 ? 1 : std::sin(kPi * share * lag) / (kPi * share * lag);
}

}  // namespace dechirp
