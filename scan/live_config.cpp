#include "scan/live_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "scan/ladder.hpp"

namespace dechirp {
namespace {

constexpr double kMostRatesForSignal = 64;
/// Under this, a frame's losses could hide the signal.
constexpr double kFaintDb = 25;

struct LiveSearch {
  std::set<double> rates_hz_per_s;
  bool is_faint = false;
};

/// A power of two is the cheapest, but a faint signal needs nearly all of its length.
std::uint32_t frame_for(const Finding& finding, double sample_rate_hz) {
  const double spread = finding.max_rate_hz_per_s - finding.min_rate_hz_per_s;
  const double frame_s = std::min(finding.coherent_s, std::sqrt(2 * kMostRatesForSignal / spread));
  const double samples = finding.signal.snr_db < kFaintDb && finding.signal.class_name == "carrier"
                             ? 2 * frame_s * sample_rate_hz
                             : frame_s * sample_rate_hz;
  const auto fits =
      static_cast<std::uint32_t>(std::clamp<double>(1.05 * samples, scan::kShortestFrame, 2 * scan::kLongestFrame));
  const std::uint32_t step = std::bit_floor(fits) / (finding.signal.snr_db < kFaintDb ? 4 : 1);
  return fits / step * step;
}

void add_rates(const Finding& finding, double frame_s, std::set<double>& rates) {
  const double step = 2 / (frame_s * frame_s);
  const double spread = finding.max_rate_hz_per_s - finding.min_rate_hz_per_s;
  // A faint chirp's rate is unsure by a part of a step.
  const int count = static_cast<int>(std::ceil(spread / step)) + (finding.signal.snr_db < kFaintDb ? 3 : 1);
  for (int i = 0; i < count; ++i) {
    const double rate = finding.min_rate_hz_per_s + spread / 2 + (i - (count - 1) / 2.0) * step;
    const auto near = rates.lower_bound(rate - step / 4);
    if (near == rates.end() || *near > rate + step / 4) rates.insert(std::abs(rate) < step / 4 ? 0 : rate);
  }
}

}  // namespace

std::string live_config(const Stream& stream, std::span<const Finding> findings) {
  std::map<std::pair<bool, std::uint32_t>, LiveSearch> searches;
  for (const Finding& finding : findings) {
    const std::uint32_t length = frame_for(finding, stream.sample_rate_hz);
    LiveSearch& search = searches[{finding.signal.class_name == "carrier", length}];
    add_rates(finding, length / stream.sample_rate_hz, search.rates_hz_per_s);
    search.is_faint |= finding.signal.snr_db < kFaintDb;
  }
  std::string toml = fmt::format(
      "# Written by dechirp scan: the frame lengths and the rates of what it found.\n\n[input]\nformat = \"{}\"\n"
      "sample_rate_hz = {}\ncenter_frequency_hz = {}\nchannels = {}\n{}",
      stream.format.name(), stream.sample_rate_hz, stream.center_frequency_hz, stream.channels,
      stream.is_lower_sideband() ? "sideband = \"lower\"\n" : "");
  for (const auto& [key, search] : searches) {
    const auto [is_carrier, length] = key;
    toml += fmt::format("\n[[search]]\nname = \"{}-{}\"\nkind = \"drift\"\nfft_length = {}\nrate_hz_per_s = [{:.9g}]\n",
                        is_carrier ? "carriers" : "chirps", length, length, fmt::join(search.rates_hz_per_s, ", "));
    if (search.is_faint) toml += fmt::format("hop = {}\noversample = 2\n", length / 8);
    if (!is_carrier) toml += "sharp_only = true\n";
    if (!is_carrier && !search.is_faint) toml += "flatten = false  # sweeps may fill the band\n";
  }
  return toml;
}

}  // namespace dechirp
