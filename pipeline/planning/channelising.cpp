#include "pipeline/planning/channelising.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/planning/steps.hpp"

namespace dechirp {
namespace {

/// Of all the channels of all polarisations.
constexpr double kMaxBlockValues = 1U << 28U;

/// All that a transform of each coarse channel gives.
FrequencyChannels fine_channels(const Stream& stream, std::uint32_t length) {
  const FrequencyChannels coarse =
      stream.spectra.value_or(FrequencyChannels{.first_frequency_hz = stream.center_frequency_hz});
  const double step_hz = (coarse.count > 1 ? std::abs(coarse.step_hz) : stream.sample_rate_hz) / length;
  const double lowest_hz = std::min(coarse.frequency_hz(0), coarse.frequency_hz(coarse.count - 1));
  return {coarse.count * length, lowest_hz - std::floor(length / 2.0) * step_hz, step_hz};
}

}  // namespace

bool can_be_split(const Stream& stream) {
  // Headers round both.
  constexpr double kRounding = 1e-4;
  return !stream.spectra || stream.spectra->count == 1 ||
         std::abs(std::abs(stream.spectra->step_hz) / stream.sample_rate_hz - 1) < kRounding;
}

ChannelisedBand plan_channeliser(SearchPlan& plan, std::uint32_t length, std::uint32_t average, std::uint32_t taps) {
  const Stream& stream = plan.stream;
  const std::uint32_t coarse = stream.spectra ? stream.spectra->count : 1;
  if (length > 1 && !can_be_split(stream)) {
    refuse(plan, fmt::format("the input's channels are {:g} Hz apart but have {:g} samples a second, so they cannot be "
                             "split into one band. Search one of them at a time.",
                             std::abs(stream.spectra->step_hz), stream.sample_rate_hz));
  }
  if (const double values = static_cast<double>(length) * coarse * stream.channels; values > kMaxBlockValues) {
    refuse(plan, fmt::format("transforms of {} points make {:.0f} channels over all polarisations, more than the limit "
                             "of {:.0f}. Search fewer coarse channels at a time, or with shorter transforms.",
                             length, values, kMaxBlockValues));
  }
  const FrequencyChannels all = fine_channels(stream, length);
  // Real samples hold one side of the spectrum, and the channels at its two ends would mirror themselves.
  const double middle = std::floor(length / 2.0);
  double first = stream.format.is_complex ? 0 : stream.is_lower_sideband() ? 1 - length % 2 : middle + 1;
  double last = stream.format.is_complex || !stream.is_lower_sideband() ? all.count - 1 : middle - 1;
  if (const auto& band = plan.settings.band) {
    const double centre = (band->center_hz - all.first_frequency_hz) / all.step_hz;
    first = std::max(first, std::ceil(centre - band->width_hz / 2 / all.step_hz));
    last = std::min(last, std::floor(centre + band->width_hz / 2 / all.step_hz));
  }
  if (!(first <= last)) {
    refuse(plan, fmt::format("its band holds none of the channels, which are {:g} Hz apart from {} to {} Hz. Move or "
                             "widen the band.",
                             all.step_hz, all.first_frequency_hz, all.frequency_hz(all.count - 1)));
  }

  const Channeliser channeliser{.length = length,
                                .average = average,
                                .taps = length == 1 ? 1 : taps,
                                .coarse_channels = coarse,
                                .coarse_descend = coarse > 1 && stream.spectra->step_hz < 0,
                                .first_channel = static_cast<std::uint32_t>(first),
                                .channels = static_cast<std::uint32_t>(last - first + 1)};
  ChannelisedBand made{.channels = {channeliser.channels, all.frequency_hz(first), all.step_hz},
                       .rate_hz = stream.sample_rate_hz / length / average,
                       .samples = std::int64_t{length} * average,
                       .powers = static_cast<double>(average) * stream.channels};
  for (std::uint32_t dc = channeliser.first_coarse() * length + length / 2; length > 1 && dc <= last; dc += length) {
    if (dc >= first) made.dc_channels.push_back(dc - channeliser.first_channel);
  }
  const double half_hz = channeliser.channels * all.step_hz / 2;
  plan.passband = {stream.sample_rate_hz / length, made.channels.middle_hz() - stream.center_frequency_hz, -half_hz,
                   half_hz};
  plan.bank.tuner.reset();
  plan.bank.channeliser = std::make_shared<const Channeliser>(channeliser);
  return made;
}

}  // namespace dechirp
