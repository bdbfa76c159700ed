#pragma once

#include <cstdint>
#include <vector>

#include "kernels/operations/channelise.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// The spectra that a channeliser makes of a search's band.
struct ChannelisedBand {
  /// Lowest frequency first.
  FrequencyChannels channels{};
  double rate_hz = 0;
  /// Spectrum s stands for the input samples [s * samples, (s + 1) * samples).
  std::int64_t samples = 0;
  /// The powers of noise that are summed in one value.
  double powers = 0;
  /// The channels that lie on 0 Hz of the input, or of one of its coarse channels.
  std::vector<std::uint32_t> dc_channels{};
};

/// Whether the input is one band, or coarse channels that are sampled at the rate of their spacing. Others can only be
/// detected, with a length of 1.
bool can_be_split(const Stream& stream);

/// Gives a search on voltages a channeliser with one unfiltered branch, in place of any tuner. Its `band` becomes a
/// range of channels. The bank's frames and its passband's rate then count blocks of `length` input samples, of which
/// `average` make a spectrum. `taps` of 1 is a plain transform. Refuses a band that holds no channel.
ChannelisedBand plan_channeliser(SearchPlan& plan, std::uint32_t length, std::uint32_t average, std::uint32_t taps = 4);

}  // namespace dechirp
