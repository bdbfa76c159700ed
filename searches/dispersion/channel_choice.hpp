#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/planning/plan.hpp"

namespace dechirp::dispersion {

/// One way to channelise voltages for a search of bursts.
struct ChannelChoice {
  std::uint32_t length = 1;
  std::uint32_t average = 1;
  /// For each branch, the DM that is removed inside its channels, and the taps of the filters that do it.
  std::vector<double> dms{};
  std::vector<std::uint32_t> taps{};
  /// In input samples, the most that a channel smears either end of the DMs, and whether a spectrum lasts longer.
  double worst_smear = 0;
  bool is_sharp = false;
  /// Estimates: floating-point operations for each value of the input, and the memory of the planes.
  double operations = 0;
  double bytes = 0;
};

/// The edges, on the sky, of what a search covers of its voltages.
FrequencyRange covered_band(const SearchPlan& plan);
/// The least and the most of its DMs.
std::pair<double, double> dm_range(const SearchPlan& plan);

/// The cheapest way that keeps a pulse of that width sharp at every DM, or else the one that smears least in the
/// memory that a search may take. Without a width, it is for the finest resolution that is cheap. None if spectra that
/// short would have no channel in the band, or only far too wide ones.
std::optional<ChannelChoice> choose_channels(const SearchPlan& plan, std::optional<double> min_width_s);

/// Of the polyphase filterbank's prototype. With fewer, more of a channel's power is aliased from its neighbours, and
/// that part is dedispersed wrongly.
inline constexpr std::uint32_t kPrototypeTaps = 16;

}  // namespace dechirp::dispersion
