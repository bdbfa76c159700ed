#include "io/sinks/hits_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/sinks/descriptions.hpp"
#include "searches/hits_format.hpp"
#include "signal/mjd.hpp"

namespace dechirp {
namespace {

/// A tab or a line break would move the fields after it.
std::string heading_text(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text.empty() ? "unknown" : text;
}

/// Such as -28d22m59.160s.
std::string sexagesimal_text(double value, char unit) {
  const std::int64_t ms = std::llround(std::abs(value) * 3600e3);
  return fmt::format("{}{}{}{:02}m{:02}.{:03}s", value < 0 ? "-" : "", ms / 3'600'000, unit, ms / 60'000 % 60,
                     ms / 1000 % 60, ms % 1000);
}

struct ChannelPlace {
  std::int64_t coarse = 0;
  std::int64_t fine = 0;
};

ChannelPlace place_of(double frequency_hz, const Stream& stream) {
  if (!stream.spectra) return {};
  const FrequencyChannels& channels = *stream.spectra;
  const double exact = (frequency_hz - channels.first_frequency_hz) / channels.step_hz;
  const std::int64_t channel = std::llround(std::clamp(exact, 0.0, channels.count - 1.0));
  if (!stream.carries_powers()) return {channel, 0};
  const std::int64_t per_coarse = channels.per_coarse_channel > 0 ? channels.per_coarse_channel : channels.count;
  return {channel / per_coarse, channel % per_coarse};
}

std::string hit_row(std::uint64_t number, const Detection& detection, const Stream& stream, const SearchGrid& grid) {
  const double rate = detection.number("rate_hz_per_s");
  const double start_hz = detection.number("start_frequency_hz");
  const double end_hz = start_hz + rate * grid.span_s;
  const auto [low_hz, high_hz] = std::minmax(start_hz, end_hz);
  const bool falls = grid.bin_hz < 0;
  const ChannelPlace place = place_of(start_hz, stream);
  return fmt::format("{:06}\t{:10.6f}\t{:10.6f}\t{:.9f}\t{:.9f}\t{}\t{:.9f}\t{:.9f}\t0.0\t0.000000\t{}\t{}\t\n", number,
                     rate, detection.sigma, start_hz / 1e6, start_hz / 1e6, place.fine,
                     (falls ? high_hz : low_hz) / 1e6, (falls ? low_hz : high_hz) / 1e6, place.coarse,
                     detection.members ? detection.members->count : 1);
}

}  // namespace

bool gives_hits(const Kind& kind) { return std::ranges::count(kind.fields, "start_frequency_hz", &Field::name) > 0; }

bool suits_hits(const Detection& detection) {
  return detection.find("rate_hz_per_s") != nullptr && detection.find("start_frequency_hz") != nullptr;
}

HitsWriter::HitsWriter(const Shelf& shelf, const std::string& search, std::filesystem::path recording)
    : files_(shelf, "detections_" + search, ".dat"), recording_(std::move(recording)) {}

void HitsWriter::write(const Detection& detection, const Stream& stream, const SearchGrid& grid) {
  if (!files_.is_open() || detection.epoch != epoch_ || detection.index != index_) {
    // The index is the span's middle, rounded down to a sample. A stream without UTC counts from 1970.
    const double lead_s = std::floor(std::round(grid.span_s * stream.sample_rate_hz) / 2) / stream.sample_rate_hz;
    const double mjd = detection.time_ns ? mjd_of(*detection.time_ns, -lead_s) : mjd_of(0, detection.time_s - lead_s);
    open(mjd, stream, grid, describe_detections_file(detection, stream.observation));
    epoch_ = detection.epoch;
    index_ = detection.index;
  }
  files_.file().append(hit_row(++hits_, detection, stream, grid));
}

void HitsWriter::write_if_empty(std::optional<std::int64_t> start_ns, const Stream& stream, const SearchGrid& grid) {
  if (!has_written_) open(mjd_of(start_ns.value_or(0)), stream, grid, "");
}

void HitsWriter::open(double mjd, const Stream& stream, const SearchGrid& grid, const std::string& description) {
  using namespace fmt::literals;
  const Observation& observation = stream.observation;
  const std::string heading =
      fmt::format(fmt::runtime(kHitsHeading), "file"_a = heading_text(recording_.filename()),
                  "source"_a = heading_text(observation.source), "mjd"_a = mjd,
                  "ra"_a = sexagesimal_text(observation.ra_deg.value_or(0) / 15, 'h'),
                  "dec"_a = sexagesimal_text(observation.dec_deg.value_or(0), 'd'), "step_s"_a = grid.step_s,
                  "bin_hz"_a = grid.bin_hz, "fastest"_a = std::max(std::abs(grid.min_trial), std::abs(grid.max_trial)),
                  "span_s"_a = grid.span_s);
  files_.open(heading, description, std::exchange(has_written_, true) ? "" : recording_.stem().string());
  hits_ = 0;
}

}  // namespace dechirp
