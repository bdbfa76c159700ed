#include "kernels/host/whitening.hpp"

#include <algorithm>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/outliers.hpp"

namespace dechirp {

Whitener::Whitener(std::uint32_t cells, std::uint32_t points) : padding_(static_cast<double>(points) / cells) {
  constexpr double kLeastBlock = 8;
  constexpr double kMostBlock = 4096;
  const std::uint32_t end = points / 2 + 1;
  while (edges_.back() < end) {
    const auto width =
        static_cast<std::uint32_t>(std::clamp(edges_.back() / 2.0, kLeastBlock * padding_, kMostBlock * padding_));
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

void Whitener::pool() {
  constexpr double kDeviations = 2.5;
  constexpr double kMostWeight = 4;
  double level = 0;
  double pooled = 0;
  for (std::size_t b = gains_.size(); b-- > 0;) {
    if (gains_[b] == 0) return;
    const double own = 1 / (static_cast<double>(gains_[b]) * gains_[b]);
    const double count = (edges_[b + 1] - edges_[b]) / padding_;
    pooled = std::abs(own - level) * std::sqrt(count) < kDeviations * level ? std::min(pooled, kMostWeight * count) : 0;
    level = (pooled * level + count * own) / (pooled + count);
    pooled += count;
    gains_[b] = static_cast<float>(1 / std::sqrt(level));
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
