#include "io/recordings/readers/file_name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "config/hints.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

constexpr std::array kProgramsNamingHz{"sdrsharp", "hdsdr", "sdruno", "sdrconnect", "baseband"};
constexpr std::array kFrequencyUnits{std::pair{"khz", 1e3}, std::pair{"mhz", 1e6}, std::pair{"hz", 1.0}};

std::string folded(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// From YYYYMMDD and HHMMSS.
std::optional<std::int64_t> compact_time_ns(std::string_view date, std::string_view time) {
  if (date.size() != 8 || time.size() != 6) return std::nullopt;
  return parse_utc_ns(fmt::format("{}-{}-{}T{}:{}:{}", date.substr(0, 4), date.substr(4, 2), date.substr(6),
                                  time.substr(0, 2), time.substr(2, 2), time.substr(4)));
}

std::optional<double> named_hz(std::string_view number, double unit_hz = 1) {
  const double hz = config::parse_number(number).value_or(-1) * unit_hz;
  return hz >= 0 && hz <= kMaxStreamHz ? std::optional(hz) : std::nullopt;
}

/// gqrx_YYYYMMDD_HHMMSS_CENTRE_RATE_fc
NameFacts read_gqrx_name(const config::Words& words) {
  if (words.size() < 6 || !words[5].starts_with("fc")) return {};
  const std::optional<double> rate_hz = named_hz(words[4]);
  if (rate_hz.value_or(0) <= 0) return {};
  return {{SampleFormat{Component::f32}, rate_hz, named_hz(words[3]), 1}, compact_time_ns(words[1], words[2])};
}

/// Such as SDRSharp_YYYYMMDD_HHMMSSZ_100000000Hz_IQ. A time without its Z may be local, and is left out.
NameFacts read_name_with_units(const config::Words& words) {
  NameFacts facts;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    // Demodulated audio is named for the frequency that it no longer has.
    if (word == "af") return {};
    if (word.size() == 7 && word.ends_with('z') && !word.ends_with("hz")) {
      facts.time_ns = compact_time_ns(words[i - 1], word.substr(0, 6));
    }
    for (const auto& [unit, unit_hz] : kFrequencyUnits) {
      if (facts.stream.center_frequency_hz || !word.ends_with(unit)) continue;
      facts.stream.center_frequency_hz = named_hz(word.substr(0, word.rfind(unit)), unit_hz);
    }
  }
  return facts;
}

}  // namespace

NameFacts read_file_name(const std::string& path) {
  const std::string stem = folded(std::filesystem::path(path).stem());
  const config::Words words = config::split(stem, '_');
  if (words.empty()) return {};
  if (words[0] == "gqrx") return read_gqrx_name(words);
  const bool is_known =
      std::find(kProgramsNamingHz.begin(), kProgramsNamingHz.end(), words[0]) != kProgramsNamingHz.end();
  return is_known ? read_name_with_units(words) : NameFacts{};
}

std::string lower_case_extension(const std::string& path) { return folded(std::filesystem::path(path).extension()); }

}  // namespace dechirp
