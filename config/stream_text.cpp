#include "config/stream_text.hpp"

#include <fmt/format.h>

namespace dechirp::config {
namespace {

/// A file's text may be in any encoding, and TOML takes only UTF-8.
std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return quoted + '"';
}

}  // namespace

std::string spectra_text(const FrequencyChannels& channels) {
  const std::string coarse =
      channels.per_coarse_channel > 0 ? fmt::format(", per_coarse_channel = {}", channels.per_coarse_channel) : "";
  return fmt::format("{{ count = {}, first_frequency_hz = {}, step_hz = {}{} }}", channels.count,
                     channels.first_frequency_hz, channels.step_hz, coarse);
}

std::vector<std::string> input_lines(const Stream& stream) {
  std::vector lines{fmt::format("format = \"{}\"", stream.format.name()),
                    fmt::format("sample_rate_hz = {}", stream.sample_rate_hz),
                    "spectra = " + spectra_text(stream.spectra.value())};
  if (stream.channels > 1) lines.push_back(fmt::format("channels = {}", stream.channels));
  if (stream.is_lower_sideband()) lines.emplace_back(R"(sideband = "lower")");

  const Observation& observation = stream.observation;
  std::vector<std::string> facts;
  if (!observation.source.empty()) facts.push_back("source = " + toml_string(observation.source));
  if (!observation.telescope.empty()) facts.push_back("telescope = " + toml_string(observation.telescope));
  if (observation.ra_deg) facts.push_back(fmt::format("ra_deg = {:.6f}", *observation.ra_deg));
  if (observation.dec_deg) facts.push_back(fmt::format("dec_deg = {:.6f}", *observation.dec_deg));
  if (observation.dm) facts.push_back(fmt::format("dm = {}", *observation.dm));
  if (!facts.empty()) lines.push_back(fmt::format("observation = {{ {} }}", fmt::join(facts, ", ")));
  return lines;
}

}  // namespace dechirp::config
