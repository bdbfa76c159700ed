#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/planning/steps.hpp"

// Tells excision what the signals sought are like, so that it spares them.
namespace dechirp {
namespace {

/// In blocks. With less, a signal's own blocks could outnumber neither side.
constexpr std::uint32_t kLeastImpulseReach = 4;
constexpr std::uint32_t kLargestImpulseReach = 8;

/// Each segment's mean gain, for one response at no Doppler shift but the middle one, as a share of the largest.
std::vector<float> shape_of(const SearchPlan& plan, std::span<const Iq> response, std::span<const float> bins) {
  const Conditioning& conditioning = plan.bank.conditioning.value();
  const std::uint32_t length = plan.bank.length;
  const std::uint32_t shift = plan.middle_trial_bins();
  std::vector<float> shape(bins.size());
  for (std::uint32_t s = 0; s < shape.size(); ++s) {
    for (std::uint32_t b = conditioning.edges[s]; b < conditioning.edges[s + 1]; ++b) {
      if (conditioning.usable[b] == 0) continue;
      shape[s] += power_of(response[(transform_bin(b, length) + length - shift) % length]) / bins[s];
    }
  }
  const float largest = std::ranges::max(shape);
  for (float& gain : shape) gain /= largest;
  return shape;
}

void describe_responses(const SearchPlan& plan, const MatchedFilters& filters, Excision& excision) {
  const std::vector<std::uint32_t>& edges = plan.bank.conditioning.value().edges;
  const std::int64_t segments = std::ssize(excision.segment_bins);
  const double doppler_bins = (plan.trials.back() - plan.trials.front()) / 2 / plan.passband.sample_rate_hz *
                              static_cast<double>(plan.bank.length);
  const auto reach = static_cast<std::int64_t>(std::min<double>(doppler_bins / (edges[1] - edges[0]) + 1, segments));
  excision.signal_shape.assign(segments, 0);
  for (const std::vector<Iq>& response : filters.responses) {
    const std::vector<float> shape = shape_of(plan, response, excision.segment_bins);
    const auto in_band = std::ranges::count_if(shape, [](float gain) { return gain >= kInBandShare; });
    excision.signal_segments = std::min<std::uint32_t>(excision.signal_segments, in_band / 2);
    for (std::int64_t s = 0; s < segments; ++s) {
      for (std::int64_t near = s - reach; near <= s + reach; ++near) {
        excision.signal_shape[s] = std::max(excision.signal_shape[s], shape[(near + segments) % segments]);
      }
    }
  }
}

void describe_band(const SearchPlan& plan, Excision& excision) {
  const Conditioning& conditioning = plan.bank.conditioning.value();
  for (std::uint32_t s = 0; s < conditioning.segments(); ++s) {
    const auto usable = conditioning.usable.begin();
    const auto bins = std::count(usable + conditioning.edges[s], usable + conditioning.edges[s + 1], 1);
    excision.segment_bins.push_back(static_cast<float>(bins));
    excision.signal_shape.push_back(bins > 0 ? 1 : 0);
  }
  excision.signal_segments = std::ranges::count(excision.signal_shape, 1) / 2;
  if (const auto* filters = std::get_if<MatchedFilters>(&plan.bank.trials))
    describe_responses(plan, *filters, excision);
}

}  // namespace

void plan_excision(SearchPlan& plan) {
  BankPlan& bank = plan.bank;
  Excision& excision = bank.excision.value();
  // A chirp needs no such protection, as it is narrowband at each instant. A quarter of a frame keeps the reach local.
  const std::uint32_t briefest = bank.rows_are_spectra() ? bank.length / 4 : plan.briefest_signal_samples;
  const std::uint32_t reach = std::min({blocks_in(briefest), blocks_in(bank.length) / 4, kLargestImpulseReach});
  excision.impulse_reach = reach < kLeastImpulseReach ? 0 : reach / 2 * 2;

  // Without flattening, the signals are said to fill the band, and what stands out of it may be theirs.
  if (!plan.settings.flatten) return;
  excision.follows_falls = bank.rows_are_spectra();
  if (bank.rows_are_spectra()) return;
  describe_band(plan, excision);
  // A series' margins are longer than the fade. A periodic signal loses what is faded, so it must be far longer.
  const bool is_unbroken = 2 * plan.briefest_signal_samples > bank.length;
  excision.fade_samples = bank.circular ? std::min(is_unbroken * bank.length / 64, kBlockSamples) : kBlockSamples;
  if (bank.circular) return;
  const std::uint32_t longest = plan.lead + plan.tail - 2 * kLeastMargin + plan.max_width;
  excision.signal_parts = longest / (blocks_in_part(bank.length) * kBlockSamples) + 2;
}

}  // namespace dechirp
