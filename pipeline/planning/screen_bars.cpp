#include "pipeline/planning/screen_bars.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "pipeline/planning/chances.hpp"
#include "signal/significance.hpp"

// Take a boxcar of the exact search whose P powers sum to T, and the boxcar of D powers that covers it on its line. The
// line gathers a share c of the excess T - P, and D - P powers of other noise. That gives the mean and the spread of
// the line's sum, and the bar lies some deviations under the mean. The runs in tests/pipeline/screen_test.cpp check it.
namespace dechirp {
namespace {

/// How many deviations, for a boxcar at its threshold and for one 1 dB over. Few are needed, since the brightest of
/// several neighbouring bins and lines counts.
constexpr double kDeviationsAtThreshold = 1.3;
constexpr double kDeviationsOverThreshold = 2.5;
/// A bar goes up to this many deviations lower still, as long as noise then brightens under this share of the lines.
constexpr double kMostCaution = 1.5;
constexpr double kCheapShare = 4e-4;
constexpr double kOneDb = 1.259;

struct Gathering {
  double exact_powers = 1;
  double line_powers = 1;
  double share = 1;

  /// In units of one power.
  [[nodiscard]] double bar(double threshold, double caution = 0) const {
    const auto under_mean = [&](double sum, double deviations) {
      const double excess = std::max(sum - exact_powers, 0.0);
      const double variance = std::max(line_powers - share * share * exact_powers, 0.0) +
                              2 * share * (1 - share) * excess + std::pow(0.4 * (1 - share) * excess, 2);
      return line_powers + share * excess - (deviations + caution) * std::sqrt(variance);
    };
    return std::min(under_mean(threshold, kDeviationsAtThreshold),
                    under_mean(kOneDb * threshold, kDeviationsOverThreshold));
  }
};

/// The independent powers in that many neighbouring bins of one segment, which lie `spacing` of its resolution apart.
double independent_bins(std::uint32_t bins, double spacing) {
  double overlap = bins;
  for (std::uint32_t apart = 1; apart < std::min(bins, 256U); ++apart) {
    overlap += 2.0 * (bins - apart) * std::pow(band_correlation(spacing, apart), 2);
  }
  return 1.0 * bins * bins / overlap;
}

}  // namespace

void set_bars(const SearchPlan& plan, double misfit, Screen& screen) {
  constexpr double kPi = std::numbers::pi;
  const BankPlan& bank = plan.bank;
  // In cells.
  const double bin = static_cast<double>(bank.length) / screen.length;
  const double resolution = static_cast<double>(bank.length) / screen.segment_points;
  const double filled = bank.rows_are_spectra() ? 1 : usable_share(plan);
  screen.bars.clear();
  // On one line through noise.
  const auto bright_boxcars = [&](std::uint32_t level, double bar) {
    const double independent = independent_bins(1U << level, bin / resolution);
    return screen.bins / std::max(1.0, std::ldexp(0.5, level)) *
           std::exp(log_tail(screen.noise * independent, std::ldexp(bar * independent, -level)));
  };
  Gathering single;
  for (const Boxcar& boxcar : bank.boxcars) {
    const double width = boxcar.width;
    const auto level = static_cast<std::uint32_t>(std::max(std::round(std::log2(width / bin)), 0.0));
    const std::uint32_t bins = 1U << level;
    const double independent = independent_bins(bins, bin / resolution);
    const double bins_per_power = bins / independent;
    Gathering gathering{plan.cell_powers() * std::max(1.0, filled * width), screen.noise * independent};
    if (level == 0) {
      // A segment's response falls as sinc^2, over the cell's place in its bin, in its boxcar and off its line.
      const double offset = (bin * bin + width * width - 1) / 12 + misfit;
      gathering.share = std::exp(-kPi * kPi / 3 * offset / (resolution * resolution));
    } else {
      // Its sidelobes spill over the boxcar's ends, and so does what the two grids do not share.
      const double spill = resolution / (kPi * kPi * width) * (1.58 + std::log(2 * kPi * width / resolution));
      const double astray = width == bins * bin ? 0 : 1 - 0.88 * std::min(bins * bin / width, 1.0);
      gathering.share = std::min((1 - spill) * (1 - astray) * resolution / bin / bins_per_power, 1.0);
    }
    const double threshold = boxcar.threshold * gathering.exact_powers / (width * plan.cell_powers());
    // A bar under the noise's mean would score nothing, and such a screen is never chosen anyway.
    const auto bar_with = [&](double caution) {
      return bins_per_power * std::max(gathering.bar(threshold, caution), 1.01 * gathering.line_powers);
    };
    double caution = kMostCaution;
    while (caution > 0 && bright_boxcars(level, bar_with(caution)) > kCheapShare) caution -= 0.125;
    screen.bars.resize(std::max<std::size_t>(screen.bars.size(), level + 1), std::numeric_limits<float>::infinity());
    screen.bars[level] = std::min<float>(screen.bars[level], bar_with(caution));
    single = gathering;
  }
  double bright = 0;
  for (std::uint32_t level = 0; level < screen.bars.size(); ++level) {
    if (!std::isinf(screen.bars[level])) bright += bright_boxcars(level, screen.bars[level]);
  }

  if (screen.coherent_test) {
    // In noise, the coherent part of a bright bin's sum has a beta distribution.
    const double powers = single.exact_powers;
    screen.coherent_test->bar = Gathering{powers, powers, single.share}.bar(bank.boxcars.front().threshold, 0.4);
    const double part = std::clamp(screen.coherent_test->bar / (screen.bars.front() + 1.5), 0.0, 1.0);
    const double tries = screen.line_trials * 2.0 * screen.coherent_test->steps;
    bright *= std::min(1.0, tries * boost::math::ibetac(powers, screen.noise - powers, part));
  }
  screen.confirmed_share = -std::expm1(-bright);
}

}  // namespace dechirp
