#include "kernels/host/whitening.hpp"

#include <algorithm>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/outliers.hpp"

namespace dechirp {

Whitener::Whitener(std::uint32_t cells, std::uint32_t points) {
  constexpr double kLeastBlock = 8;
  constexpr double kMostBlock = 4096;
  const double padding = static_cast<double>(points) / cells;
  const std::uint32_t end = points / 2 + 1;
  while (edges_.back() < end) {
    const auto width =
        static_cast<std::uint32_t>(std::clamp(edges_.back() / 2.0, kLeastBlock * padding, kMostBlock * padding));
    edges_.push_back(edges_.back() + width + width / 2 < end ? edges_.back() + width : end);
  }
}

void Whitener::measure(std::span<const Iq> spectrum) {
  gains_.clear();
  std::vector<float> powers;
  for (std::size_t b = 0; b + 1 < edges_.size(); ++b) {
    powers.resize(edges_[b + 1] - edges_[b]);
    for (std::size_t k = 0; k < powers.size(); ++k) powers[k] = power_of(spectrum[edges_[b] + k]);
    const float level = trimmed_mean(powers, kPowerCut);
    gains_.push_back(level > kLeastVariance ? std::sqrt(kTrimmedPower / level) : 0);
  }
}

void Whitener::apply(std::span<Iq> spectrum, float scale) const {
  std::uint32_t from = 0;
  float before = 0;
  for (std::size_t b = 0; b <= gains_.size(); ++b) {
    const bool is_last = b == gains_.size();
    const std::uint32_t to = is_last ? edges_.back() : (edges_[b] + edges_[b + 1]) / 2;
    const float after = is_last ? before : scale * gains_[b];
    const float slope = (after - before) / static_cast<float>(to - from);
    for (std::uint32_t k = from; k < to; ++k) spectrum[k] *= before + slope * static_cast<float>(k - from);
    from = to;
    before = after;
  }
}

}  // namespace dechirp
