#include "searches/dispersion/wide_band.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "dechirp/error.hpp"
#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "pipeline/planning/channelising.hpp"
#include "searches/dispersion/channel_choice.hpp"
#include "signal/delay_law.hpp"

namespace dechirp::dispersion {
namespace {

/// The coherent bank loses nothing, so it stays unless it costs this many times as much.
constexpr double kLeastSaving = 4;
/// Over the taps of the prototype, the variance that a channel shares with its neighbours.
constexpr double kSharedByOneTap = 0.7;

/// For each value of the input; none if the coherent bank refuses the search.
std::optional<double> coherent_operations(SearchPlan plan, const DispersionSearch& search) {
  try {
    search.outline(plan);
  } catch (const InputError&) {
    return std::nullopt;
  }
  const double points = static_cast<double>(plan.bank.length) / plan.bank.hop / static_cast<double>(plan.decimation());
  return points * (plan.bank.trial_count() + 2) * 5 * std::log2(plan.bank.length);
}

/// The first key that only the coherent bank has a use for, if the search has one.
std::optional<std::string_view> coherent_key(const SearchSettings& settings) {
  if (settings.fft_length) return "fft_length";
  if (settings.power) return "power";
  return std::nullopt;
}

}  // namespace

BurstBand channelise(SearchPlan& plan, const ChannelChoice& choice, std::string reason) {
  const double reference_hz = plan.settings.band ? plan.settings.band->center_hz : plan.stream.center_frequency_hz;
  const ChannelisedBand band = plan_channeliser(plan, choice.length, choice.average, kPrototypeTaps);
  // Frames start where spectra do.
  plan.settings.frame_offset = (plan.settings.frame_offset + band.samples - 1) / band.samples * choice.average;
  const auto channeliser = std::make_shared<Channeliser>(*plan.bank.channeliser);
  channeliser->branches.clear();
  for (const std::uint32_t taps : choice.taps) channeliser->branches.push_back({.taps = taps});
  plan.bank.channeliser = channeliser;
  return {.channels = band.channels,
          .average = choice.average,
          .powers = band.powers,
          .branch_dms = choice.dms,
          .reference_hz = reference_hz,
          .prototype_taps = channeliser->taps,
          .why_channelised = std::move(reason)};
}

std::shared_ptr<const ChainSearch> outline_wide_band(SearchPlan& plan, const DispersionSearch& search) {
  const bool has_channels = plan.stream.spectra.has_value();
  const FrequencyRange band = covered_band(plan);
  const auto key = coherent_key(plan.settings);
  const bool is_on_sky = band.min > 0 && std::isnormal(plan.stream.sample_rate_hz * dm_delay_s(1, band.min, band.max));
  if (!has_channels && (key || !is_on_sky)) return nullptr;
  if (key) refuse(plan, fmt::format("{} is for the voltages of one band. Leave it out, or search one channel.", *key));
  if (band.min >= band.max) refuse(plan, "its band holds none of the input's channels. Move or widen it.");
  if (!is_on_sky) {
    refuse(plan, fmt::format("dispersion needs the sky frequency, but the channels run from {:g} to {:g} Hz. Check the "
                             "input's frequencies, or give a band that lies above 0 Hz.",
                             band.min, band.max));
  }

  const std::optional<double> coherent = has_channels ? std::nullopt : coherent_operations(plan, search);
  if (coherent && !search.min_width_s) return nullptr;
  const BurstWidths widths = search.burst_widths(plan);
  const bool states_width = search.min_width_s || search.min_width > 1;
  const auto choice = choose_channels(plan, states_width ? std::optional(widths.min_s) : std::nullopt);
  if (coherent) {
    if (!choice || !choice->is_sharp || kLeastSaving * choice->operations > *coherent) return nullptr;
    return outline_bursts(
        plan,
        channelise(plan, *choice,
                   fmt::format("at this min_width_s that takes 1/{:.0f} of the coherent search's arithmetic",
                               *coherent / choice->operations)),
        widths);
  }
  const auto [least, most] = dm_range(plan);
  const double largest = std::max(-least, most);
  if (!choice && !states_width && !has_channels) return nullptr;
  if (!choice) {
    refuse(plan, fmt::format("its band cannot be cut into channels that resolve {:.3g} s at dm {:g}. Raise min_width_s "
                             "or leave it out, or narrow the range of dm.",
                             widths.min_s, largest));
  }
  return outline_bursts(
      plan,
      channelise(plan, *choice,
                 has_channels ? "the input comes in channels"
                              : fmt::format("dm {:g} sweeps {:.3g} samples, too many to search coherently", largest,
                                            plan.passband.sample_rate_hz * dm_delay_s(largest, band.min, band.max))),
      widths);
}

/// A filter is the middle of the impulse response that undoes the delay law across its channel, and leaves a pulse at
/// the time when it passes the channel's centre.
void tabulate_branches(SearchPlan& plan, const BurstBand& band) {
  const auto channeliser = std::make_shared<Channeliser>(*plan.bank.channeliser);
  plan.bank.channeliser = channeliser;
  const std::size_t channels = channeliser->channels;
  const double width_hz = plan.stream.sample_rate_hz / channeliser->length;
  for (std::size_t branch = 0; branch < band.branch_dms.size(); ++branch) {
    BranchFilter& filter = channeliser->branches[branch];
    if (filter.taps == 0) continue;
    const std::uint32_t points = std::bit_ceil(filter.taps + filter.taps / 2);
    const Fft<float> inverse(points, Direction::inverse);
    AlignedVector<Iq> response(points);
    AlignedVector<Iq> impulse(points);
    filter.values.resize(filter.taps * channels);
    for (std::size_t c = 0; c < channels; ++c) {
      const double centre_hz = band.channels.frequency_hz(static_cast<double>(c));
      for (std::uint32_t k = 0; k < points; ++k) {
        // The lowest channel may reach past the band's edge, but not to 0 Hz.
        const double offset_hz =
            std::max(static_cast<double>(signed_bin(k, points)) * width_hz / points, -centre_hz / 2);
        const double turns = band.branch_dms[branch] * turns_per_dm(offset_hz, centre_hz);
        response[k] = std::polar(1.0F, static_cast<float>(-2 * std::numbers::pi * (turns - std::floor(turns))));
      }
      inverse(response.data(), impulse.data());
      const auto tap = [&](std::uint32_t j) { return impulse[(points + filter.behind() - j) % points]; };
      float energy = 0;
      for (std::uint32_t j = 0; j < filter.taps; ++j) energy += std::norm(tap(j));
      for (std::uint32_t j = 0; j < filter.taps; ++j) filter.values[j * channels + c] = tap(j) / std::sqrt(energy);
    }
  }
}

/// What two channels share is the narrow band where their responses cross, so it is spread over some blocks. The
/// constants fit the prototype's own correlations.
double filterbank_variance(const BurstBand& band, double width, double step) {
  constexpr double kSpreadPerTap = 0.375;
  if (band.prototype_taps == 1) return 1;
  const double spread = kSpreadPerTap * band.prototype_taps / band.average;
  return 1 + kSharedByOneTap / band.prototype_taps * width / std::hypot(width, 2 * step, spread);
}

double filterbank_efficiency(const BurstBand& band, double dm) {
  constexpr double kAliasedByOneTap = 0.48;
  if (band.prototype_taps == 1) return 1;
  return (dm == 0 ? 1 : 1 - kAliasedByOneTap / band.prototype_taps) /
         std::sqrt(1 + kSharedByOneTap / band.prototype_taps);
}

std::vector<std::pair<std::string, std::string>> explain_channeliser(const SearchPlan& plan, const BurstBand& band) {
  const Channeliser& channeliser = *plan.bank.channeliser;
  const std::string each = channeliser.coarse_channels > 1 ? " in each of the input's channels" : "";
  const std::string filterbank =
      channeliser.length == 1 ? "the input's own channels"
                              : fmt::format("{} points by {} taps{}", channeliser.length, channeliser.taps, each);
  const std::uint32_t taps = channeliser.longest_filter().taps;
  return {{"channelised", "because " + band.why_channelised},
          {"filterbank", fmt::format("{}, with {} blocks summed in a spectrum", filterbank, channeliser.average)},
          {"in channels", taps == 0 ? "no coherent dedispersion"
                                    : fmt::format("coherent dedispersion at dm {:.5g}, with up to {} taps",
                                                  fmt::join(band.branch_dms, ", "), taps)}};
}

}  // namespace dechirp::dispersion
