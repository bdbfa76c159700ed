#include "pipeline/latency.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dechirp {

void LatencyHistogram::add(std::chrono::duration<double, std::micro> latency, std::uint64_t count) {
  const auto bin = static_cast<std::size_t>(std::log2(std::max(latency.count(), 1.0)) * kBinsPerOctave);
  counts_[std::min(bin, counts_.size() - 1)] += count;
  coarse_counts_[std::ranges::lower_bound(kLatencyBoundsUs, latency.count()) - kLatencyBoundsUs.begin()] += count;
  total_ += count;
  sum_us_ += latency.count() * static_cast<double>(count);
  max_us_ = std::max(max_us_, latency.count());
}

LatencySummary LatencyHistogram::summary() const {
  const auto percentile = [&](double share) {
    std::size_t bins = 0;
    for (std::uint64_t seen = 0; static_cast<double>(seen) < share * static_cast<double>(total_);)
      seen += counts_[bins++];
    return std::min(std::exp2(static_cast<double>(bins) / kBinsPerOctave), max_us_);
  };
  LatencySummary summary{percentile(0.5), percentile(0.99), percentile(0.999), max_us_, total_, sum_us_};
  std::partial_sum(coarse_counts_.begin(), coarse_counts_.end() - 1, summary.at_most.begin());
  return summary;
}

}  // namespace dechirp
