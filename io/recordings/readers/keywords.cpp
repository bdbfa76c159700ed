#include "io/recordings/readers/keywords.hpp"

#include <spdlog/spdlog.h>

#include <cmath>

#include "config/hints.hpp"

namespace dechirp {
namespace {

std::optional<double> parse_sexagesimal(std::string_view text) {
  const config::Words parts = config::split(text, ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double size = 0;
  for (std::size_t place = 0; place < parts.size(); ++place) {
    const std::optional<double> number = config::parse_number(parts[place]);
    if (!number) return std::nullopt;
    size += std::abs(*number) / std::pow(60.0, place);
  }
  return text.starts_with('-') ? -size : size;
}

}  // namespace

void Keywords::add(std::string_view key, std::string_view value) {
  value = config::trimmed(value);
  if (value != "unset") values_.emplace(config::trimmed(key), value);
}

std::string Keywords::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::optional<double> Keywords::number(std::string_view key) const {
  const std::string value = text(key);
  if (value.empty()) return std::nullopt;
  if (const auto parsed = config::parse_number(value)) return parsed;
  reject(key, "a number");
}

std::int64_t Keywords::whole(std::string_view key, std::int64_t least, std::int64_t most,
                             std::optional<std::int64_t> fallback) const {
  const std::optional<double> value = number(key);
  if (!value && fallback) return *fallback;
  if (!value) refuse_file(file_, fmt::format("its header has no {}", key));
  if (*value < least || *value > most || *value != std::floor(*value)) {
    reject(key, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(*value);
}

std::optional<double> Keywords::megahertz(std::string_view key) const {
  const std::optional<double> value = number(key);
  if (!value) return std::nullopt;
  if (std::abs(*value) * 1e6 > kMaxStreamHz) reject(key, "a frequency in MHz");
  return *value * 1e6;
}

void Keywords::note(std::initializer_list<std::string_view> keys, FileLayout& layout) const {
  for (const std::string_view key : keys) {
    if (const std::string value = text(key); !value.empty()) layout.notes.emplace_back(key, printable(value));
  }
}

void Keywords::reject(std::string_view key, std::string_view expected) const {
  refuse_file(file_, fmt::format("its header's {} is \"{}\", but must be {}", key, printable(text(key)), expected));
}

std::optional<double> sampling_rate_hz(const Keywords& header, std::string_view key, double unit_s,
                                       std::optional<double> implied_hz) {
  constexpr double kRounding = 1e-5;
  if (implied_hz.value_or(0) <= 0) implied_hz.reset();
  const std::optional<double> interval = header.number(key);
  if (!interval) return implied_hz;
  const double rate_hz = *interval > 0 ? 1 / unit_s / *interval : 0;
  if (rate_hz <= 0 || rate_hz > kMaxStreamHz) header.reject(key, "a sampling interval above 0");
  if (!implied_hz) return rate_hz;
  if (std::abs(*implied_hz - rate_hz) <= kRounding * rate_hz) return implied_hz;
  spdlog::warn("{}: {} gives {} samples/s, but the bandwidth implies {}; using {}", header.file(), key, rate_hz,
               *implied_hz, key);
  return rate_hz;
}

FrequencyChannels series_band(double frequency_hz, double bandwidth_hz, std::optional<double> sample_rate_hz) {
  return {1, frequency_hz, bandwidth_hz != 0 ? bandwidth_hz : sample_rate_hz.value_or(1)};
}

void point_at(double ra_deg, double dec_deg, Observation& observation) {
  const bool is_possible = ra_deg >= 0 && ra_deg <= 360 && std::abs(dec_deg) <= 90;
  if (!is_possible || (ra_deg == 0 && dec_deg == 0)) return;
  observation.ra_deg = ra_deg;
  observation.dec_deg = dec_deg;
}

Observation observation_in(const Keywords& header, std::string_view source, std::string_view telescope,
                           std::string_view ra, std::string_view dec) {
  Observation observation{.source = printable(header.text(source)), .telescope = printable(header.text(telescope))};
  const std::optional<double> hours = parse_sexagesimal(header.text(ra));
  const std::optional<double> degrees = parse_sexagesimal(header.text(dec));
  if (hours && degrees) point_at(15 * *hours, *degrees, observation);
  return observation;
}

std::uint32_t choose_frequency_channel(const std::string& file, std::uint32_t channels, const ReadOptions& options) {
  const bool expects_spectra = options.claims.settle(&StreamFacts::spectra).has_value();
  if (options.channel ? options.channel == kAllChannels : expects_spectra) return channels > 1 ? kAllChannels : 0;
  if (options.channel.value_or(0) >= channels) {
    refuse_file(file,
                fmt::format("it has no channel {}.\nGive --channel from 0 to {}", *options.channel, channels - 1));
  }
  if (!options.channel && channels > 1) {
    spdlog::warn(
        "{}: reading only the first of its {} frequency channels; --channel 0 to {} picks one, and --channel all takes "
        "them together",
        file, channels, channels - 1);
  }
  return options.channel.value_or(0);
}

void take_whole_band(double middle_hz, double bandwidth_hz, std::uint32_t channels, FileLayout& layout) {
  if (!layout.is_complex || bandwidth_hz == 0) {
    refuse_file(layout.name,
                fmt::format("its channels cannot be searched together, since {}.\nPick one with --channel",
                            layout.is_complex ? "its header gives no bandwidth" : "their samples are real"));
  }
  layout.spectra = {channels, channel_center_hz(middle_hz, bandwidth_hz, 0, channels), bandwidth_hz / channels};
  layout.interleaved_channels = layout.channels;
  layout.row_channels = 1;
  layout.row_channel = 0;
}

}  // namespace dechirp
