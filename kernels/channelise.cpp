#include "kernels/operations/channelise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dechirp {

/// A sinc under a Hann window. It is widened until neighbouring channels cross at half power, so that a signal's total
/// power does not depend on its frequency and one block's noise is independent of the next's.
std::vector<float> Channeliser::prototype() const {
  constexpr double kWidening = 0.85;
  std::vector<float> values(std::size_t{length} * taps, 1);
  double energy = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (taps > 1) {
      const auto sample = static_cast<double>(window_start(0) + static_cast<std::int64_t>(i));
      const double angle = std::numbers::pi * (sample - (length - 1) / 2.0) / length;
      const double phase = angle * (1 + kWidening / taps);
      const double window = std::cos(angle / taps);
      values[i] = static_cast<float>(window * window * (phase == 0 ? 1 : std::sin(phase) / phase));
    }
    energy += double{values[i]} * values[i];
  }
  const auto gain = static_cast<float>(1 / std::sqrt(energy));
  for (float& value : values) value *= gain;
  return values;
}

const BranchFilter& Channeliser::longest_filter() const {
  return *std::ranges::max_element(branches, {}, &BranchFilter::taps);
}

Needs Channeliser::needs(const Geometry& g) const {
  double filter_bytes = 0;
  for (const BranchFilter& branch : branches) filter_bytes += static_cast<double>(sizeof(Iq)) * branch.taps * channels;
  const double blocks = g.slot_samples / length + 1 + longest_filter().taps;
  const double own_bytes = filter_bytes + sizeof(Iq) * g.channels * channels * blocks + sizeof(float) * taps * length;
  const auto read_samples = static_cast<double>(2 * reach());
  return {.name = "channelise",
          .replay_samples = read_samples,
          .plan_bytes = filter_bytes / 3,
          .simd_bytes = own_bytes + 2 * sizeof(Iq) * g.channels * length,
          .reference_bytes = own_bytes + 4 * sizeof(Iq) * g.channels * coarse_channels * read_samples};
}

ChannelWork BlockCursor::advance(const Channeliser& channeliser, const Job& job, std::size_t bank) {
  const BankJob& own = job.banks[bank];
  if (own.restart) holds_blocks_ = false;
  ChannelWork work{.first = own.first_tuned, .count = own.tuned, .missing = job.missing};
  if (work.count == 0) return work;
  if (!work.missing) {
    const BranchFilter& filter = channeliser.longest_filter();
    const bool continues = holds_blocks_ && work.first == next_;
    work.first_block = continues ? work.first + filter.ahead() : work.first - filter.behind();
    work.blocks = work.first + work.count + filter.ahead() - work.first_block;
  }
  holds_blocks_ = !work.missing;
  next_ = work.first + work.count;
  return work;
}

}  // namespace dechirp
