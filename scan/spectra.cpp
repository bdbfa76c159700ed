#include "scan/spectra.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <numbers>
#include <optional>

#include "kernels/host/arithmetic.hpp"
#include "kernels/operations/coherent_bank.hpp"

namespace dechirp::scan {

void fourier(const Samples& values, Samples& transformed, Direction direction) {
  struct Plan {
    std::once_flag making;
    std::optional<Fft<float>> fft;
  };
  static std::array<std::array<Plan, 32>, 2> plans;
  Plan& plan = plans.at(direction == Direction::inverse ? 1 : 0).at(std::countr_zero(values.size()));
  std::call_once(plan.making, [&] { plan.fft.emplace(values.size(), direction); });
  transformed.resize(values.size());
  plan.fft.value()(values.data(), transformed.data());
}

float quantile(std::span<float> values, double share) {
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * values.size());
  std::ranges::nth_element(values, place);
  return *place;
}

float noise_of(std::span<float> powers) { return quantile(powers, 0.5) / std::numbers::ln2_v<float>; }

Periodogram::Periodogram(std::size_t length) : window_(hann_window(length)), frame_(length), powers_(length) {
  double energy = 0;
  for (const float weight : window_) energy += weight * weight;
  for (float& weight : window_) weight /= static_cast<float>(std::sqrt(energy));
}

std::span<const float> Periodogram::operator()(const Iq* frame) {
  for (std::size_t n = 0; n < frame_.size(); ++n) frame_[n] = frame[n] * window_[n];
  fourier(frame_, spectrum_);
  std::ranges::transform(spectrum_, powers_.begin(), power_of<float>);
  return powers_;
}

Samples analytic(std::span<const Iq> real) {
  Samples values(std::bit_ceil(std::max<std::size_t>(real.size(), 4)));
  std::ranges::copy(real, values.begin());
  Samples spectrum;
  fourier(values, spectrum);
  spectrum.resize(values.size() / 2);
  std::ranges::rotate(spectrum, spectrum.begin() + std::ssize(spectrum) / 2);
  fourier(spectrum, values, Direction::inverse);
  values.resize(real.size() / 2);
  for (Iq& value : values) value /= static_cast<float>(spectrum.size());
  return values;
}

/// In true I and Q the two sides are independent, and their powers differ by half of their sum or more. Two microphones
/// may each have noise of their own, so what stands out of the noise is enough.
bool is_mirrored(std::span<const Iq> samples) {
  constexpr std::size_t kLength = 512;
  constexpr double kMostAsymmetry = 0.3;
  constexpr float kStrong = 20;
  constexpr std::size_t kLeastCells = 16;
  // An offset that wanders is symmetric too.
  constexpr std::size_t kFirstBin = 3;
  struct Asymmetry {
    double difference = 0;
    double sum = 0;
    std::size_t cells = 0;
  };
  std::array<Asymmetry, 2> all_and_strong{};
  Periodogram periodogram(kLength);
  for (std::size_t first = 0; first + kLength <= samples.size(); first += kLength) {
    const std::span<const float> powers = periodogram(&samples[first]);
    std::vector<float> sorted(powers.begin(), powers.end());
    const float strong = kStrong * noise_of(sorted);
    for (std::size_t bin = kFirstBin; bin < kLength / 2; ++bin) {
      const float sum = powers[bin] + powers[kLength - bin];
      for (Asymmetry& each : std::span(all_and_strong).first(sum > strong ? 2 : 1)) {
        each = {each.difference + std::abs(2 * powers[bin] - sum), each.sum + sum, each.cells + 1};
      }
    }
  }
  return std::ranges::any_of(all_and_strong, [](const Asymmetry& each) {
    return each.cells >= kLeastCells && each.difference < kMostAsymmetry * each.sum;
  });
}

}  // namespace dechirp::scan
