#include "io/recordings/readers/total_power.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace dechirp {

std::size_t guess_summed_products(std::span<const float> spectrum, std::size_t products) {
  if (products <= 2) return products;
  // Two polarisations have like powers, whereas Q is a small part of I.
  constexpr double kMostPolarised = 0.25;
  const std::size_t channels = spectrum.size() / products;
  const std::span first = spectrum.first(channels);
  const std::span second = spectrum.subspan(channels, channels);
  const auto sum = [](std::span<const float> values) { return std::accumulate(values.begin(), values.end(), 0.0); };
  const bool is_power = std::ranges::none_of(first, [](float value) { return value < 0; });
  return is_power && sum(second) < kMostPolarised * sum(first) ? 1 : 2;
}

void sum_products(std::span<const float> spectrum, std::size_t summed, std::size_t channels, std::byte* into) {
  if (summed == 1) std::memcpy(into, spectrum.data(), channels * sizeof(float));
  for (std::size_t channel = 0; summed == 2 && channel < channels; ++channel) {
    const float total = spectrum[channel] + spectrum[channels + channel];
    std::memcpy(into + channel * sizeof total, &total, sizeof total);
  }
}

}  // namespace dechirp
