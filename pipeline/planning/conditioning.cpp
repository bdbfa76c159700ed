#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/planning/steps.hpp"
#include "pipeline/planning/usable_bins.hpp"

namespace dechirp {
namespace {

constexpr std::uint32_t kLeastSegmentBins = 8;
constexpr std::uint32_t kLeastUsableBins = 2 * kLeastSegmentBins;

void cut_segments(const SearchPlan& plan, Conditioning& conditioning) {
  const std::vector<std::uint8_t>& usable = conditioning.usable;
  if (const auto count = std::ranges::count(usable, 1); count < kLeastUsableBins) {
    refuse(plan, fmt::format("the band and the masks leave {} bins, too few to measure the noise. Raise fft_length, "
                             "widen the band or mask less.",
                             count));
  }
  const std::uint64_t first = std::ranges::find(usable, 1) - usable.begin();
  const std::uint64_t bins = usable.rend() - std::find(usable.rbegin(), usable.rend(), 1) - first;
  const std::uint64_t segments = std::min<std::uint64_t>(kMaxSegments, bins / kLeastSegmentBins);
  for (std::uint64_t s = 0; s <= segments; ++s) conditioning.edges.push_back(first + s * bins / segments);

  // Through a Hann window, the powers of bins one and two apart have correlations of 4/9 and 1/36.
  const double size = static_cast<double>(bins) / segments;
  conditioning.segment_sigma = std::sqrt((1 + 8.0 / 9 * (1 - 1 / size) + 1.0 / 18 * (1 - 2 / size)) / size);
  // A median passes over a feature that touches fewer than half of its segments.
  const double reach = std::ceil(plan.settings.flatten_keep * segments) + 1;
  if (plan.settings.flatten && 2 * reach < segments) conditioning.flatten_reach = reach;
}

/// Adds a filter's gain, given for each bin in rising frequency, to the segments' shares, scaled to a total of
/// `weight`. Returns its mean over all bins, counting masked ones as 0.
template <class Gain>
double add_shares(Conditioning& conditioning, double weight, Gain gain) {
  std::vector<double> sums(conditioning.segments());
  for (std::uint32_t s = 0; s < sums.size(); ++s) {
    for (std::uint32_t b = conditioning.edges[s]; b < conditioning.edges[s + 1]; ++b) {
      sums[s] += conditioning.usable[b] * gain(b);
    }
  }
  const double total = std::accumulate(sums.begin(), sums.end(), 0.0);
  conditioning.segment_share.resize(sums.size());
  for (std::uint32_t s = 0; s < sums.size(); ++s) conditioning.segment_share[s] += weight * sums[s] / total;
  return total / static_cast<double>(conditioning.usable.size());
}

void normalise_responses(SearchPlan& plan, Conditioning& conditioning) {
  std::vector<std::vector<Iq>>& responses = std::get<MatchedFilters>(plan.bank.trials).responses;
  const std::int64_t length = plan.bank.length;
  const std::int64_t shift = plan.middle_trial_bins();
  for (std::size_t r = 0; r < responses.size(); ++r) {
    const double gain = add_shares(conditioning, 1.0 / responses.size(), [&](std::uint32_t b) {
      return double{power_of(responses[r][(transform_bin(b, length) - shift + length) % length])};
    });
    if (!std::isnormal(gain)) {
      refuse(plan, fmt::format("the {} {} is silent in the band searched, or not finite.",
                               plan.settings.kind->row_label, plan.labels[r]));
    }
    for (Iq& value : responses[r]) value /= static_cast<float>(std::sqrt(gain));
  }
}

}  // namespace

std::vector<std::uint8_t> usable_bins(const SearchPlan& plan, std::uint32_t length) {
  const Passband& band = plan.passband;
  const double bin_hz = band.sample_rate_hz / length;
  // One pass over the bins and the masks together: `masked_to` is the highest end of the masks that have begun.
  std::vector<FrequencyRange> masks = plan.settings.mask_hz;
  std::ranges::sort(masks, {}, &FrequencyRange::min);
  auto mask = masks.begin();
  double masked_to = -std::numeric_limits<double>::infinity();
  std::vector<std::uint8_t> usable(length);
  for (std::uint32_t b = 0; b < length; ++b) {
    const double offset = static_cast<double>(signed_bin(transform_bin(b, length), length)) * bin_hz;
    const double sky = plan.stream.center_frequency_hz + band.offset_hz + offset;
    for (; mask != masks.end() && sky + bin_hz / 2 > mask->min; ++mask) masked_to = std::max(masked_to, mask->max);
    const bool masked = sky - bin_hz / 2 < masked_to;
    usable[b] = offset > band.low_hz - bin_hz / 2 && offset < band.high_hz + bin_hz / 2 && !masked;
  }
  return usable;
}

void plan_conditioning(SearchPlan& plan) {
  const SearchSettings& settings = plan.settings;
  BankPlan& bank = plan.bank;
  Conditioning conditioning{
      // The receiver's DC is outside most bands, and a band's own centre is where its signal is.
      .remove_dc = settings.remove_dc && plan.passband.offset_hz == 0,
      .impulse_limit =
          settings.blank_impulses_db ? static_cast<float>(std::pow(10, *settings.blank_impulses_db / 10)) : 0,
      .blank_kurtosis = settings.blank_kurtosis,
      .usable = usable_bins(plan, bank.length),
      // Hann windows half a frame apart are as good as independent.
      .frame_novelty = std::min(1.0F, 2.0F * bank.hop / bank.length)};
  cut_segments(plan, conditioning);
  if (settings.blank_kurtosis && conditioning.edges.back() - conditioning.edges.front() < 2 * kKurtosisBins) {
    refuse(plan, fmt::format("blank_kurtosis needs {} bins or more in the band. Raise fft_length.", 2 * kKurtosisBins));
  }
  if (std::holds_alternative<PhaseFilters>(bank.trials)) {
    const double passed = static_cast<double>(std::ranges::count(conditioning.usable, 1)) / bank.length;
    add_shares(conditioning, passed, [](std::uint32_t /*bin*/) { return 1.0; });
  } else if (std::holds_alternative<MatchedFilters>(bank.trials)) {
    normalise_responses(plan, conditioning);
  }
  bank.conditioning = std::move(conditioning);
}

}  // namespace dechirp
