#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "pipeline/planning/noise_sum.hpp"
#include "searches/lora/lora.hpp"
#include "signal/significance.hpp"
#include "signal/solve.hpp"

namespace dechirp::lora {
namespace {

/// The chance of each whole number.
using Distribution = std::vector<double>;

double preamble_powers(const SearchPlan& plan) { return Fold::kChirps * plan.stream.channels; }

/// A cell's power is exponential, and is divided by an estimate whose error is log-normal.
Distribution noise_cell(double step) {
  constexpr double kEstimateError = 0.15;
  Distribution cell(ChirpFold::kLargestCell + 1);
  for (int i = -8; i <= 8; ++i) {
    const double z = i / 2.0;
    const double weight = std::exp(-z * z / 2) / 2 / std::sqrt(2 * std::numbers::pi);
    const double next = std::exp(-step * std::exp(kEstimateError * z));
    for (std::size_t steps = 0; steps < cell.size(); ++steps)
      cell[steps] += weight * std::pow(next, steps) * (steps + 1 < cell.size() ? 1 - next : 1);
  }
  return cell;
}

Distribution sum_of(const Distribution& cell, std::size_t terms) {
  // Chances this small are of no account, and arithmetic on ones that underflow is slow.
  constexpr double kNegligible = 1e-30;
  Distribution sum{1};
  for (std::size_t term = 0; term < terms; ++term) {
    Distribution next(sum.size() + cell.size() - 1);
    for (std::size_t i = 0; i < sum.size(); ++i) {
      for (std::size_t j = 0; sum[i] > kNegligible && j < cell.size(); ++j) next[i + j] += sum[i] * cell[j];
    }
    while (next.back() < kNegligible) next.pop_back();
    sum = std::move(next);
  }
  return sum;
}

double mean_of(const Distribution& chances) {
  double mean = 0;
  for (std::size_t value = 0; value < chances.size(); ++value) mean += static_cast<double>(value) * chances[value];
  return mean;
}

/// Each setting and direction has one independent line for each hertz and second. The examination finds a line's best
/// frequency, which multiplies its chances by Rice's factor, and the best of eight places along it, of which about half
/// are independent. Few of the peaks that this counts are nominated and have a preamble's shape; that share is
/// measured.
double chances_per_s(const SearchPlan& plan, const ChirpFold& chain, double sum) {
  constexpr double kPlaces = 4;
  constexpr double kSurviving = 0.07;
  const std::vector<std::uint8_t>& bins = chain.cleaning.treatments;
  const double masked = static_cast<double>(std::ranges::count(bins, BlockCleaning::masked)) / chain.cleaning.length;
  const double rice = std::sqrt(std::numbers::pi / 3 / sum) * (sum - preamble_powers(plan));
  return 2.0 * chain.trial_count * plan.passband.sample_rate_hz * (1 - masked) * std::max(rice, 1.0) * kPlaces *
         kSurviving;
}

double log_chance_for_rate(const SearchPlan& plan, const ChirpFold& chain) {
  double log_chance = -25;
  for (int round = 0; round < 3; ++round) {
    const double per_s = chances_per_s(plan, chain, sum_at_chance(preamble_powers(plan), std::exp(log_chance)));
    log_chance = std::clamp(std::log(plan.settings.false_alarms_per_hour / 3600 / per_s), -200.0, -12.0);
  }
  return log_chance;
}

/// The fold nominates far more than pass the threshold, but no more than can be examined.
double nomination_chance(const SearchPlan& plan, const ChirpFold& chain) {
  constexpr double kLeastPerS = 0.5;
  constexpr double kMostPerS = 1000;
  constexpr double kPerFalseAlarm = 400;
  const double chance = std::exp(plan.log_false_alarm);
  const double false_alarms_per_s = chance * chances_per_s(plan, chain, sum_at_chance(preamble_powers(plan), chance));
  double sums_per_s = 0;
  for (const Fold& fold : chain.folds) {
    const ChirpRate& rate = chain.rates[fold.rate];
    sums_per_s += 2 * plan.passband.sample_rate_hz * rate.length / rate.window_samples();
  }
  return std::clamp(kPerFalseAlarm * false_alarms_per_s, kLeastPerS, kMostPerS) / sums_per_s;
}

}  // namespace

double sum_at_chance(double powers, double chance) {
  return solve_falling(powers, [&](double sum) { return log_tail(powers, sum) - std::log(chance); });
}

double least_reported_sum(const SearchPlan& plan) {
  const SearchSettings& keys = plan.settings;
  const double powers = preamble_powers(plan);
  if (keys.threshold_db) return powers * std::pow(10, *keys.threshold_db / 10);
  return keys.threshold_sigma ? powers + *keys.threshold_sigma * std::sqrt(powers) : 0;
}

double least_preamble_sum(const SearchPlan& plan, const Setting& setting) {
  const double powers = preamble_powers(plan);
  if (least_reported_sum(plan) > 0) return sum_at_chance(powers, std::exp(plan.log_false_alarm));
  // Each power is divided by the geometric mean of its chirp's bins. Noise passes the threshold with unequal powers,
  // which average those errors half as well as equal ones would.
  const double variance = 2 * 1.3 / setting.chips() / powers;
  return NoiseSum(std::array{1.0}, powers).threshold(plan.log_false_alarm, variance);
}

void set_thresholds(SearchPlan& plan, ChirpFold& chain) {
  plan.log_false_alarm = log_chance_for_rate(plan, chain);
  // A strong packet's own sidelobes limit its power over what is beside it, so a higher level is applied afterwards.
  if (const double sum = least_reported_sum(plan); sum > 0)
    plan.log_false_alarm = std::max(plan.log_false_alarm, log_tail(preamble_powers(plan), sum));

  // The largest cell is 6 times the noise, and more with more inputs, so that a packet in one of them can be enough.
  chain.cell_step = static_cast<float>(0.4 * std::sqrt(std::min(chain.inputs, 16U)));
  const Distribution cell = noise_cell(chain.cell_step);
  chain.silent_cell = std::lround(mean_of(cell));
  const double chance = nomination_chance(plan, chain);
  std::map<std::size_t, Distribution> sums;
  for (Fold& fold : chain.folds) {
    const std::size_t terms = Fold::kChirps * fold.shifts.size() * chain.inputs;
    Distribution& sum = sums[terms];
    if (sum.empty()) sum = sum_of(cell, terms);
    std::size_t least = sum.size() - 1;
    for (double tail = sum[least]; least > 1 && tail + sum[least - 1] <= chance;) tail += sum[--least];
    fold.mean = static_cast<float>(mean_of(sum));
    fold.threshold = static_cast<float>(least);
  }
}

}  // namespace dechirp::lora
