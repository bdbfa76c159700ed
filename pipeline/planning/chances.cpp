#include "pipeline/planning/chances.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp {

double smooth_novelty(double correlation, double height) {
  return std::erf(std::sqrt(height * std::max(1 - correlation, 0.0) / (2 * (1 + correlation))));
}

double rough_novelty(double decay, double height) {
  const double x = std::sqrt(height * decay / 2);
  const double below = 1 - std::erfc(x / std::numbers::sqrt2) / 2;
  return 2 * x * (below - 0.5) / (x * below + std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi));
}

std::map<double, double> trial_gaps(const std::vector<double>& trials) {
  std::map<double, double> gaps;
  for (std::size_t j = 1; j < trials.size(); ++j) {
    ++gaps[std::exp(std::round(10 * std::log(trials[j] - trials[j - 1])) / 10)];
  }
  return gaps;
}

double mismatch_correlation(const std::vector<float>& window, double sweep, double shift) {
  constexpr std::size_t kPoints = 128;
  if (sweep + std::abs(shift) > 32) return 0;
  std::complex<double> sum;
  double weights = 0;
  for (std::size_t i = 0; i < kPoints; ++i) {
    const double u = (static_cast<double>(i) + 0.5) / kPoints - 0.5;
    const double weight = window.empty() ? 1 : std::pow(window[(2 * i + 1) * window.size() / (2 * kPoints)], 2);
    sum += std::polar(weight, std::numbers::pi * (sweep * u + 2 * shift) * u);
    weights += weight;
  }
  return std::abs(sum) / weights;
}

double independent_trials(const Neighbours& neighbours, double height) {
  double trials = 1;
  for (const auto& [correlation, count] : neighbours) trials += count * smooth_novelty(correlation, height);
  return trials;
}

double spans_per_second(const SearchPlan& plan) {
  return plan.passband.sample_rate_hz / plan.bank.hop / plan.bank.integrate;
}

double usable_share(const SearchPlan& plan) {
  return static_cast<double>(std::ranges::count(plan.bank.conditioning.value().usable, 1)) / plan.bank.length;
}

double band_correlation(double share, double lag) {
  return lag == 0 ? 1 : std::sin(std::numbers::pi * share * lag) / (std::numbers::pi * share * lag);
}

}  // namespace dechirp
