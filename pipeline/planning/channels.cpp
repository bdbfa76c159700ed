#include "pipeline/planning/channels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/planning/steps.hpp"

namespace dechirp {
namespace {

/// The first and the end of the channels whose centres lie in a range, or within `margin` channels of it.
std::pair<std::uint32_t, std::uint32_t> channels_in(const FrequencyChannels& channels, FrequencyRange range,
                                                    double margin) {
  if (channels.step_hz == 0) {
    return {0, range.min <= channels.first_frequency_hz && channels.first_frequency_hz <= range.max ? 1 : 0};
  }
  const auto [low, high] = std::minmax({(range.min - channels.first_frequency_hz) / channels.step_hz,
                                        (range.max - channels.first_frequency_hz) / channels.step_hz});
  const auto within = [&](double channel) { return std::clamp<double>(channel, 0, channels.count); };
  return {within(std::ceil(low - margin)), within(std::floor(high + margin) + 1)};
}

}  // namespace

void select_channels(SearchPlan& plan, const FrequencyChannels& channels, LineBank& lines) {
  std::pair<std::uint32_t, std::uint32_t> range{0, channels.count};
  if (const std::optional<BandSettings>& band = plan.settings.band) {
    range = channels_in(channels, {band->center_hz - band->width_hz / 2, band->center_hz + band->width_hz / 2}, 0);
  }
  if (range.first >= range.second) {
    refuse(plan, fmt::format("band holds none of the channels, which run from {:.10g} to {:.10g} Hz. Move or widen it.",
                             channels.frequency_hz(0), channels.frequency_hz(channels.count - 1)));
  }
  lines.first_channel = range.first;
  lines.channels = range.second - range.first;
  plan.passband.offset_hz =
      channels.frequency_hz((range.first + range.second - 1) / 2.0) - plan.stream.center_frequency_hz;
  plan.passband.high_hz = lines.channels * std::abs(channels.step_hz) / 2;
  plan.passband.low_hz = -plan.passband.high_hz;
}

void mask_channels(const SearchPlan& plan, const FrequencyChannels& channels, LineBank& lines) {
  constexpr double kMegahertzSlip = 1e-4;
  constexpr double kOverlaps = 0.499;
  lines.usable.assign(lines.channels, 1);
  const auto mask = [&](std::pair<std::uint32_t, std::uint32_t> range) {
    const std::uint32_t end = std::min(range.second, lines.first_channel + lines.channels);
    for (std::uint32_t c = std::max(range.first, lines.first_channel); c < end; ++c)
      lines.usable[c - lines.first_channel] = 0;
  };
  const double lowest_hz = std::min(channels.frequency_hz(0), channels.frequency_hz(channels.count - 1));
  for (const FrequencyRange& range : plan.settings.mask_hz) {
    if (plan.stream.spectra && range.min > 0 && range.max < kMegahertzSlip * lowest_hz) {
      refuse(
          plan,
          fmt::format("mask_hz has {:g} to {:g} Hz, but the channels start at {:.10g} Hz. Give it in Hz, as in {:g}e6.",
                      range.min, range.max, lowest_hz, range.min));
    }
    mask(channels_in(channels, range, kOverlaps));
  }
  for (const std::uint32_t channel : plan.settings.masked_channels) {
    const FrequencyChannels& input = plan.stream.spectra.value();
    const double half_hz = std::abs(input.step_hz) / 2;
    const double centre_hz = input.frequency_hz(channel);
    mask(channels_in(channels, {centre_hz - half_hz, centre_hz + half_hz}, 0));
  }
  if (std::ranges::count(lines.usable, 1) == 0) refuse(plan, "the masks leave none of its channels. Mask fewer.");
}

}  // namespace dechirp
