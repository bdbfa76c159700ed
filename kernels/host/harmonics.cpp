#include "kernels/host/harmonics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace dechirp {
namespace {

constexpr std::uint32_t kPhases = 1024;
constexpr std::uint32_t kMostProfileHarmonics = kPhases / 2 - 1;
constexpr int kTaps = 8;
constexpr int kTapSteps = 128;

/// A raised cosine. Its transform is flat over the half of the padded series that holds the cells.
const auto& interpolation_taps() {
  static const auto table = [] {
    std::array<std::array<float, kTaps>, kTapSteps> taps{};
    for (int step = 0; step < kTapSteps; ++step) {
      for (int t = 0; t < kTaps; ++t) {
        const double offset = (step + 0.5) / kTapSteps + (kTaps / 2.0 - 1) - t;
        const double angle = std::numbers::pi * offset;
        taps[step][t] = static_cast<float>(std::sin(angle) / angle * std::cos(angle / 2) / (1 - offset * offset));
      }
    }
    return taps;
  }();
  return table;
}

struct ProfileBoxcar {
  std::uint32_t width = 0;
  /// What each harmonic's noise adds to the variance of its sum.
  std::array<float, kMostProfileHarmonics + 1> variances{};
};

/// They include a quarter of a turn, and end with a half.
const std::vector<ProfileBoxcar>& profile_boxcars() {
  static const auto table = [] {
    std::vector<ProfileBoxcar> boxcars;
    for (int step = 0; std::exp2(step / 4.0) <= kPhases / 2.0; ++step) {
      const auto width = static_cast<std::uint32_t>(std::lround(std::exp2(step / 4.0)));
      if (!boxcars.empty() && boxcars.back().width == width) continue;
      ProfileBoxcar& boxcar = boxcars.emplace_back(ProfileBoxcar{width});
      for (std::uint32_t h = 1; h <= kMostProfileHarmonics; ++h) {
        const double angle = std::numbers::pi * h / kPhases;
        boxcar.variances[h] = static_cast<float>(2 * std::pow(std::sin(angle * width) / std::sin(angle), 2));
      }
    }
    return boxcars;
  }();
  return table;
}

}  // namespace

HarmonicFolder::HarmonicFolder(std::span<const Iq> spectrum, std::uint32_t cells, Mask mask)
    : spectrum_(spectrum),
      cells_(cells),
      mask_(std::move(mask)),
      fft_(kPhases),
      harmonics_(kPhases / 2 + 1),
      profile_(kPhases) {}

double HarmonicFolder::bin_of(double frequency) const {
  return std::abs(frequency - std::round(frequency)) * 2 * static_cast<double>(spectrum_.size() - 1);
}

bool HarmonicFolder::is_masked(double frequency) const { return mask_(std::lround(bin_of(frequency))); }

Iq HarmonicFolder::amplitude(double frequency) const {
  if (is_masked(frequency)) return {};
  const double bin = bin_of(frequency);
  const auto below = static_cast<std::int64_t>(bin);
  const std::int64_t last = std::ssize(spectrum_) - 1;
  const auto& taps = interpolation_taps()[static_cast<std::size_t>((bin - std::floor(bin)) * kTapSteps)];
  Iq sum;
  for (int t = 0; t < kTaps; ++t) {
    const std::int64_t k = below - (kTaps / 2 - 1) + t;
    sum += taps[t] * (k < 0 ? std::conj(spectrum_[-k]) : k > last ? std::conj(spectrum_[2 * last - k]) : spectrum_[k]);
  }
  return frequency < std::round(frequency) ? std::conj(sum) : sum;
}

/// A pulse as narrow as a cell has some of its power in aliases. They count unless they fall on the other harmonics.
std::uint32_t HarmonicFolder::harmonic_count(double frequency) const {
  const double apart = std::abs(1 - frequency * std::round(1 / frequency)) * cells_;
  const double highest = apart > 2 ? 1 - frequency / 2 : 0.5 - 1 / cells_;
  return static_cast<std::uint32_t>(std::clamp<double>(highest / frequency, 1, kMostProfileHarmonics));
}

PulseFit HarmonicFolder::fit(double frequency) {
  const std::uint32_t count = harmonic_count(frequency);
  std::ranges::fill(harmonics_, Iq{});
  std::vector<std::uint32_t> used;
  for (std::uint32_t h = 1; h <= count; ++h) {
    harmonics_[h] = amplitude(h * frequency);
    if (harmonics_[h] != Iq{}) used.push_back(h);
  }
  PulseFit best{.frequency = frequency, .duty = 0.5};
  if (used.empty()) return best;
  fft_.inverse(harmonics_.data(), profile_.data());
  std::array<float, kPhases + kPhases / 2 + 1> sums{};
  for (std::size_t i = 1; i < sums.size(); ++i) sums[i] = sums[i - 1] + profile_[(i - 1) % kPhases];

  for (const ProfileBoxcar& boxcar : profile_boxcars()) {
    // It would only repeat the widths that the harmonics resolve.
    if (boxcar.width < std::min(0.7 * frequency, 0.25) * kPhases) continue;
    float variance = 0;
    for (const std::uint32_t h : used) variance += boxcar.variances[h];
    std::uint32_t first = 0;
    float largest = 0;
    for (std::uint32_t i = 0; i < kPhases; ++i) {
      if (sums[i + boxcar.width] - sums[i] <= largest) continue;
      largest = sums[i + boxcar.width] - sums[i];
      first = i;
    }
    // Where the masks leave a boxcar nothing, rounding would decide.
    const double sigma = largest / std::sqrt(std::max(variance, 1.0F));
    if (boxcar.width == kPhases / 4) best.broadness -= sigma;
    if (boxcar.width == kPhases / 2) best.broadness += sigma;
    if (sigma <= best.sigma) continue;
    best.sigma = sigma;
    best.duty = static_cast<double>(boxcar.width) / kPhases;
    best.phase = std::remainder((first + (boxcar.width - 1) / 2.0) / kPhases, 1);
  }
  return best;
}

PulseFit HarmonicFolder::refine(double frequency, double least, double most) {
  constexpr double kStepsInWidth = 24;
  PulseFit best = fit(std::clamp(frequency, least, most));
  for (int halvings = 2; least < most && std::ldexp(kStepsInWidth, -halvings) > best.duty; ++halvings) {
    const double turns = std::ldexp(1, -halvings);
    const double middle = best.frequency;
    for (const int steps : {-2, -1, 1, 2}) {
      const PulseFit other = fit(std::clamp(middle + steps * turns / cells_, least, most));
      if (other.sigma > best.sigma) best = other;
    }
  }
  return best;
}

}  // namespace dechirp
