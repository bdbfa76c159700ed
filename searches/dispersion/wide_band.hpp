#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "searches/dispersion/burst_plan.hpp"
#include "searches/dispersion/channel_choice.hpp"
#include "searches/dispersion/dispersion.hpp"

// Bursts in voltages that are too wide to search coherently. A channeliser makes spectra of them.
namespace dechirp::dispersion {

/// Null if the coherent bank is to search them.
std::shared_ptr<const ChainSearch> outline_wide_band(SearchPlan& plan, const DispersionSearch& search);

/// Gives the plan that channeliser, but for its filters' values. The reason is for `dechirp plan`.
BurstBand channelise(SearchPlan& plan, const ChannelChoice& choice, std::string reason);

/// Fills in the channeliser's filters, which remove each branch's DM inside the channels.
void tabulate_branches(SearchPlan& plan, const BurstBand& band);

/// Neighbouring channels of a filterbank share some noise. This is the factor by which that raises the variance of a
/// boxcar over all channels, given its width and its step from one channel to the next, both in spectra.
double filterbank_variance(const BurstBand& band, double width, double step);

/// The share of a wide pulse's S/N that is left after that, and after the part of each channel that is aliased from its
/// neighbours has been smeared.
double filterbank_efficiency(const BurstBand& band, double dm);

/// For `dechirp plan`: why and how the voltages are channelised.
std::vector<std::pair<std::string, std::string>> explain_channeliser(const SearchPlan& plan, const BurstBand& band);

}  // namespace dechirp::dispersion
