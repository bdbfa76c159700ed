#include "searches/dispersion/dedispersion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/planning/steps.hpp"
#include "signal/delay_law.hpp"

namespace dechirp::dispersion {

BurstBand band_of_powers(const Stream& stream) {
  const FrequencyChannels& channels = stream.spectra.value();
  const double powers = std::abs(channels.step_hz) / stream.sample_rate_hz * stream.channels;
  return {.channels = channels,
          .powers = std::max(powers, 1.0),
          .reference_hz = std::max(channels.frequency_hz(0), channels.frequency_hz(channels.count - 1))};
}

std::uint32_t Dedispersion::branch_of(double dm) const {
  const auto above = std::lower_bound(band.branch_dms.begin(), band.branch_dms.end() - 1, dm);
  return above - band.branch_dms.begin() - (above != band.branch_dms.begin() && dm - above[-1] < *above - dm);
}

void Dedispersion::place_channels(const SearchPlan& plan, const LineBank& lines) {
  positions.assign(lines.channels, 0);
  if (lines.channels == 1) return;
  const auto frequency_hz = [&](std::uint32_t row) { return band.channels.frequency_hz(lines.first_channel + row); };
  const auto [low_hz, high_hz] = std::minmax({frequency_hz(0), frequency_hz(lines.channels - 1)});
  const double sweep_s = dm_delay_s(1, low_hz, high_hz);
  if (low_hz <= 0 || !std::isnormal(sweep_s)) {
    refuse(plan, fmt::format("dispersion needs the sky frequency, but the channels run from {:g} to {:g} Hz. Check the "
                             "input's frequencies, or give a band that lies above 0 Hz.",
                             low_hz, high_hz));
  }
  for (std::uint32_t row = 0; row < lines.channels; ++row)
    positions[row] = dm_delay_s(1, low_hz, frequency_hz(row)) / sweep_s;
  reference_position = dm_delay_s(1, low_hz, band.reference_hz) / sweep_s;
  sweep_per_dm = sweep_s * spectra_per_s;
  smear_per_dm = sweep_per_dm / (lines.channels - 1);
}

/// A value is clipped where noise never reaches, and where a burst over all channels would still be unmistakable.
RunningBaseline Dedispersion::baseline(bool excises, bool removes_common) const {
  if (!excises) return {.excises = false, .removes_common = false};
  const double root = std::sqrt(std::ssize(positions));
  return {.removes_common = removes_common,
          .clip = static_cast<float>(root > 1 ? std::max(10.0, 200 / root) : kNoLimit),
          .frame_clip = static_cast<float>(root > 1 ? std::max(5.0, 100 / root) : kNoLimit),
          .loud = static_cast<float>(1.5 + 6 * std::sqrt(2.0) / root)};
}

}  // namespace dechirp::dispersion
