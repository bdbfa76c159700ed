#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "kernels/operations/line_bank.hpp"
#include "pipeline/planning/plan.hpp"

// What all searches that dedisperse incoherently have in common.
namespace dechirp::dispersion {

/// The spectra that a search works on, be they the input or a channeliser's.
struct BurstBand {
  FrequencyChannels channels{};
  /// How many of the bank's samples make a spectrum.
  std::uint32_t average = 1;
  /// About how many noise powers one value is the sum of.
  double powers = 1;
  /// For each branch, the DM that has been removed inside its channels. Rising.
  std::vector<double> branch_dms{0};
  /// A burst's time is its centre at this frequency.
  double reference_hz = 0;
  /// Of a channeliser: the taps of its prototype, and for `dechirp plan` why there is one.
  std::uint32_t prototype_taps = 1;
  std::string why_channelised{};
};

/// Of an input that carries powers.
BurstBand band_of_powers(const Stream& stream);

/// How a DM delays the channels of a band.
struct Dedispersion {
  BurstBand band;
  double spectra_per_s = 0;
  /// Of each channel that is searched: 0 for the lowest frequency, where a burst arrives last, and 1 for the highest.
  std::vector<double> positions;
  double reference_position = 0;
  /// In spectra: the delay across the band, and the mean of that across one channel.
  double sweep_per_dm = 0;
  double smear_per_dm = 0;

  [[nodiscard]] std::uint32_t branch_of(double dm) const;
  [[nodiscard]] double smear(double dm) const { return smear_per_dm * std::abs(dm - band.branch_dms[branch_of(dm)]); }
  /// Once the band and its rate are set, for the channels that those lines take. Refuses any that are not on the sky.
  void place_channels(const SearchPlan& plan, const LineBank& lines);
  [[nodiscard]] RunningBaseline baseline(bool excises, bool removes_common) const;
};

}  // namespace dechirp::dispersion
