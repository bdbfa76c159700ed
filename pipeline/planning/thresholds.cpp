#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/host/peak_finder.hpp"
#include "pipeline/planning/noise_sum.hpp"
#include "pipeline/search.hpp"
#include "signal/significance.hpp"
#include "signal/solve.hpp"

namespace dechirp {
namespace {

/// The count of chances is approximate, and too many false alarms are worse than too few.
constexpr double kAim = 0.95;
/// Longer sums are treated as several independent groups.
constexpr std::uint32_t kLargestGroup = 64;

/// The correlation of one cell's amplitude in two frames of a span.
double frame_correlation(const BankPlan& bank, std::uint64_t frames_apart) {
  const std::uint64_t shift = frames_apart * bank.hop;
  if (shift >= bank.length) return 0;
  const auto* phases = std::get_if<QuadraticPhases>(&bank.trials);
  if (phases == nullptr || phases->window.empty()) return 1 - static_cast<double>(shift) / bank.length;
  const std::vector<float>& w = phases->window;
  return std::inner_product(w.begin() + shift, w.end(), w.begin(), 0.0) /
         std::inner_product(w.begin(), w.end(), w.begin(), 0.0);
}

/// A circular bank's powers are correlated where frames overlap, and a series' where the band is not all used. Such
/// a series is taken to fill one unbroken share of the band, which is the worst case.
struct WindowNoise {
  NoiseSum sum;
  /// A wide boxcar is modelled by fewer samples, each standing for this many.
  double scale = 1;
};

WindowNoise window_noise(const SearchPlan& plan, std::uint32_t width) {
  const BankPlan& bank = plan.bank;
  std::vector<double> correlation(std::min(bank.circular ? bank.integrate : width, kLargestGroup));
  const auto size = static_cast<double>(correlation.size());
  if (bank.circular) {
    for (std::size_t j = 0; j < correlation.size(); ++j) correlation[j] = frame_correlation(bank, j);
    return {{correlation, plan.cell_powers() / size}};
  }
  const double independent = usable_share(plan) * width;
  if (independent >= size) return {{std::array{1.0}, independent * plan.stream.channels}, width / independent};
  for (std::size_t j = 0; j < correlation.size(); ++j) correlation[j] = band_correlation(independent / size, j);
  return {{correlation, static_cast<double>(plan.stream.channels)}, width / size};
}

/// The relative variance of the noise level under one cell, when the estimate rests on one frame.
double one_frame_variance(const SearchPlan& plan) {
  constexpr double kPriceOfRobustness = 1.2;
  const Conditioning& conditioning = plan.bank.conditioning.value();
  const std::vector<float>& shares = conditioning.segment_share;
  double segments = conditioning.segments();
  if (!shares.empty()) {
    segments = std::pow(std::accumulate(shares.begin(), shares.end(), 0.0), 2) /
               std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
  } else if (conditioning.flatten_reach > 0) {
    segments = std::min(segments, 2.0 * conditioning.flatten_reach + 1);
  }
  return kPriceOfRobustness * std::pow(conditioning.segment_sigma, 2) / segments / plan.stream.channels;
}

/// Wider boxcars get the same Q as the narrowest.
void set_from_level(SearchPlan& plan, double threshold_db) {
  const double narrowest = plan.bank.boxcars.front().width * plan.cell_powers();
  plan.log_false_alarm = log_tail(narrowest, narrowest * std::pow(10, threshold_db / 10));
  for (Boxcar& boxcar : plan.bank.boxcars) {
    const double powers = boxcar.width * plan.cell_powers();
    boxcar.threshold = solve_falling(powers, [&](double sum) { return log_tail(powers, sum) - plan.log_false_alarm; });
    plan.first_frame_thresholds.push_back(boxcar.threshold);
  }
}

/// The narrowest boxcar's noise has the longest tail, and so gives the most false alarms.
void set_from_sigma(SearchPlan& plan, double sigma) {
  for (Boxcar& boxcar : plan.bank.boxcars) {
    const double powers = boxcar.width * plan.cell_powers();
    boxcar.threshold = powers + sigma * std::sqrt(powers);
    plan.first_frame_thresholds.push_back(boxcar.threshold);
  }
  const Boxcar& narrowest = plan.bank.boxcars.front();
  plan.log_false_alarm = log_tail(narrowest.width * plan.cell_powers(), narrowest.threshold);
}

/// Every width gets the same true probability, such that all chances together make the rate.
void set_from_rate(SearchPlan& plan, double per_hour) {
  std::vector<Boxcar>& boxcars = plan.bank.boxcars;
  const Chances chances = coherent_search(plan).chances(plan);
  std::vector<WindowNoise> noise;
  noise.reserve(boxcars.size());
  for (const Boxcar& boxcar : boxcars) noise.push_back(window_noise(plan, boxcar.width));

  // The chances depend on the thresholds, but so weakly that this settles at once.
  plan.log_false_alarm = -20;
  for (int round = 0; round < 3; ++round) {
    double per_second = 0;
    for (std::size_t i = 0; i < boxcars.size(); ++i) {
      const NoiseSum& sum = noise[i].sum;
      const double threshold = sum.threshold(plan.log_false_alarm, 0);
      const double height = 2 * std::pow(threshold - sum.mean(), 2) / (threshold * sum.variance_over_mean());
      // A boxcar often passes its threshold together with a narrower one inside it.
      per_second += chances(boxcars[i].width, height) * (i == 0 ? 1 : std::erf(std::sqrt(height) / 12));
    }
    plan.log_false_alarm = std::clamp(std::log(kAim * per_hour / 3600 / per_second), -200.0, -3.0);
  }

  // A long span meets several estimates, whose errors average out.
  const double variance = one_frame_variance(plan) / (1 + (plan.bank.integrate - 1.0) / kNoiseFrames);
  for (std::size_t i = 0; i < boxcars.size(); ++i) {
    const auto threshold = [&](double evidence) {
      return noise[i].scale * noise[i].sum.threshold(plan.log_false_alarm, variance / evidence);
    };
    boxcars[i].threshold = threshold(plan.full_evidence());
    plan.first_frame_thresholds.push_back(threshold(1));
  }
}

}  // namespace

void plan_boxcars(SearchPlan& plan) {
  for (std::uint32_t width = plan.min_width; width <= plan.max_width; width *= 2) {
    const double reference_powers = kReferenceSteps * std::max(1U, width / 2) * plan.cell_powers();
    const double quiet = plan.cell_powers() * (1 + 3 / std::sqrt(reference_powers));
    plan.bank.boxcars.push_back({.width = width, .quiet_reference = static_cast<float>(quiet)});
  }
  // Very large banks keep fewer peaks a row, which bounds a span's list.
  plan.bank.row_peaks = std::clamp((1U << 20U) / plan.bank.trial_count(), 4U, kMaxRowPeaks);
}

void plan_thresholds(SearchPlan& plan) {
  if (plan.settings.threshold_db) {
    set_from_level(plan, *plan.settings.threshold_db);
  } else if (plan.settings.threshold_sigma) {
    set_from_sigma(plan, *plan.settings.threshold_sigma);
  } else {
    set_from_rate(plan, plan.settings.false_alarms_per_hour);
  }
  coherent_search(plan).allow_for_spread(plan);
}

}  // namespace dechirp
