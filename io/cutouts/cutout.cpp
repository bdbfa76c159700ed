#include "io/cutouts/cutout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <limits>
#include <utility>

#include "dechirp/error.hpp"
#include "io/cutouts/pulse_planes.hpp"
#include "signal/block.hpp"
#include "signal/delay_law.hpp"

namespace dechirp {
namespace {

/// Of one transform of voltages, with all polarisations and frequency channels.
constexpr double kMostTransformValues = 1 << 22;

FrequencyRange band_of(const SearchSettings& search) {
  if (!search.band) return {0, std::numeric_limits<double>::infinity()};
  const double half_hz = search.band->width_hz / 2;
  return {std::max(search.band->center_hz - half_hz, 0.0), search.band->center_hz + half_hz};
}

/// Gives voltages a channel for each row of the picture, or more where the sweep across one would smear the pulse.
std::uint32_t transform_length(const Stream& stream, const FrequencyRange& band, const FoundPulse& pulse) {
  if (stream.carries_powers()) return 1;
  const double rate_hz = stream.sample_rate_hz;
  const double inputs = stream.spectra ? stream.spectra->count : 1;
  const double width_hz = std::min(inputs * rate_hz / (stream.format.is_complex ? 1 : 2), band.max - band.min);
  const double sweep_s_per_hz = 2 * kDmConstantHz2S * std::abs(pulse.dm) / std::pow(pulse.reference_frequency_hz, 3);
  // At this length a channel's sweep lasts as long as the transform, and nothing is sharper.
  const double sharpest = rate_hz * std::sqrt(sweep_s_per_hz);
  const double enough = 2 * sweep_s_per_hz * rate_hz * rate_hz / static_cast<double>(pulse.width);
  const double wanted = std::max(kCutoutSize * rate_hz / width_hz, std::min(sharpest, enough));
  const double most = std::max(kMostTransformValues / (inputs * stream.channels), 1.0);
  return std::bit_ceil(static_cast<std::uint32_t>(std::ceil(std::clamp(wanted, 1.0, most))));
}

std::vector<std::uint8_t> masked_channels(const RecordedSpectra& spectra, const SearchSettings& search) {
  std::vector<std::uint8_t> masked;
  for (const double hz : spectra.frequencies_hz()) {
    const auto covers = [&](const FrequencyRange& mask) { return hz >= mask.min && hz <= mask.max; };
    const bool is_listed = std::ranges::binary_search(search.masked_channels, spectra.input_channel(masked.size()));
    masked.push_back(is_listed || std::ranges::any_of(search.mask_hz, covers) ? 1 : 0);
  }
  return masked;
}

}  // namespace

std::optional<FoundPulse> pulse_of(const Detection& detection) {
  for (const char* field : {"dm", "width", "reference_frequency_hz"}) {
    if (detection.find(field) == nullptr) return std::nullopt;
  }
  return FoundPulse{.search = detection.search,
                    .epoch = detection.epoch,
                    .index = detection.index,
                    .width = std::llround(detection.number("width")),
                    .time_ns = detection.time_ns,
                    .dm = detection.number("dm"),
                    .sigma = detection.sigma,
                    .reference_frequency_hz = detection.number("reference_frequency_hz")};
}

PulseCutter::PulseCutter(std::string path, ReadOptions options, Stream stream)
    : path_(std::move(path)), options_(std::move(options)), stream_(std::move(stream)) {
  std::error_code ignored;
  if (path_ == "-" || std::filesystem::is_other(path_, ignored)) {
    throw InputError(
        "a cut-out reads the recording again, which a pipe does not allow.\nSave it to a file first, or cut out the "
        "dumps of --dump FOLDER afterwards.");
  }
  if (stream_.carries_powers() && stream_.spectra.value().count == 1) {
    refuse_file(path_, "a time series has no frequency channels to cut out.\nGive the filterbank that it was made of");
  }
}

const RecordedEpoch& PulseCutter::epoch_of(const FoundPulse& pulse) {
  if (epochs_.empty()) epochs_ = list_epochs(path_, options_);
  // A dump is one epoch, whatever its number was in the service.
  const auto place = static_cast<std::size_t>(epochs_.size() == 1 ? 0 : pulse.epoch);
  // The centre of a pulse that is partly there may lie just outside.
  if (place >= epochs_.size() || pulse.index < epochs_[place].first_index - pulse.width ||
      pulse.index >= epochs_[place].end_index + pulse.width) {
    refuse_file(path_, fmt::format("it lacks sample {} of epoch {}.\nGive the recording that the pulse was found in",
                                   pulse.index, pulse.epoch));
  }
  return epochs_[place];
}

Cutout PulseCutter::cut(const FoundPulse& pulse, const std::vector<SearchSettings>& searches) {
  if (pulse.width < 1 || pulse.width > kMaxIndex / std::int64_t{kCutoutSize} || !(pulse.reference_frequency_hz > 0))
    throw InputError("the pulse has an impossible width or reference frequency.");
  const auto finder = std::ranges::find(searches, pulse.search, &SearchSettings::name);
  const SearchSettings search = finder == searches.end() ? SearchSettings{} : *finder;
  const RecordedEpoch& epoch = epoch_of(pulse);
  Cutout cutout{.pulse = pulse, .path = path_, .stream = stream_};
  Stream& stream = cutout.stream;
  stream.center_frequency_hz = epoch.center_frequency_hz.value_or(stream.center_frequency_hz);

  const FrequencyRange band = band_of(search);
  const std::uint32_t length = transform_length(stream, band, pulse);
  const RecordedSpectra spectra(path_, options_, stream, epoch, {length, pulse.index - length / 2, band.min, band.max});
  const std::vector<double>& hz = spectra.frequencies_hz();
  if (hz.size() < 2) refuse_file(path_, "the band of the search has under two frequency channels to cut out");
  const auto count = static_cast<std::uint32_t>(hz.size());
  cutout.channels = {count, hz.front(), (hz.back() - hz.front()) / (count - 1)};
  cutout.masked = masked_channels(spectra, search);
  cutout.spectrum_s = length / stream.sample_rate_hz;
  cutout.recorded_spectra = (epoch.end_index - epoch.first_index) / length;
  cutout.width = std::max<std::int64_t>(pulse.width / length, 1);
  const double lead_s = dm_delay_s(pulse.dm, hz.front(), pulse.reference_frequency_hz);
  cutout.time_s = static_cast<double>(pulse.index) / stream.sample_rate_hz + lead_s;

  std::vector<double> sweep(hz.size());
  std::ranges::transform(hz, sweep.begin(),
                         [&](double each) { return dm_delay_s(pulse.dm, each, hz.front()) / cutout.spectrum_s; });
  if (!(std::abs(sweep.back()) + std::abs(lead_s / cutout.spectrum_s) < static_cast<double>(kMaxIndex) / length))
    throw InputError(fmt::format("at DM {} the pulse sweeps for longer than any recording lasts.", pulse.dm));
  fill_planes(spectra, std::llround(lead_s / cutout.spectrum_s), sweep, cutout);
  return cutout;
}

}  // namespace dechirp
