#include "pipeline/latency.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {

void LatencyHistogram::add(std::chrono::duration<double, std::micro> latency) {
  const auto bin = static_cast<std::size_t>(std::log2(std::max(latency.count(), 1.0)) * kBinsPerOctave);
  ++counts_[std::min(bin, counts_.size() - 1)];
  ++total_;
  max_us_ = std::max(max_us_, latency.count());
}

LatencySummary LatencyHistogram::summary() const {
  const auto percentile = [&](double share) {
    std::size_t bins = 0;
    for (std::uint64_t seen = 0; static_cast<double>(seen) < share * static_cast<double>(total_);)
      seen += counts_[bins++];
    return std::min(std::exp2(static_cast<double>(bins) / kBinsPerOctave), max_us_);
  };
  return {percentile(0.5), percentile(0.99), percentile(0.999), max_us_};
}

}  // namespace dechirp
