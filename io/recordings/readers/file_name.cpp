#include "io/recordings/readers/file_name.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <filesystem>
#include <regex>
#include <utility>

#include "config/hints.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

struct NamePattern {
  /// A regular expression for a name in lower case. <N> is a number, perhaps with k, m or g; <T> is a date and time,
  /// year first; <_> starts a word and <.> ends one.
  const char* expression;
  /// What each group states: f the centre frequency, r the rate, t UTC, l a time that claims to be UTC and is local.
  std::string_view groups{};
  /// Without its c or r, it may be either.
  std::string_view datatype{};
  /// Whether it holds only where an earlier row has given the datatype.
  bool needs_datatype = false;
};

/// Every row that matches is heeded, and of two that state the same fact, the first.
constexpr std::array kNamePatterns{
    // Extensions, as rtl_433, SatDump, inspectrum, UHD, URH and the PortaPack use them.
    NamePattern{R"(\.(?:cu8|complex16u)$)", "", "cu8"}, NamePattern{R"(\.(?:cs8|ci8|sc8|c8|complex16s)$)", "", "ci8"},
    NamePattern{R"(\.(?:cu16|complex32u)$)", "", "cu16"},
    NamePattern{R"(\.(?:cs16|ci16|sc16|c16|complex32s)$)", "", "ci16"},
    NamePattern{R"(\.(?:cs32|ci32|sc32)$)", "", "ci32"}, NamePattern{R"(\.(?:cf32|fc32|cfile|complex)$)", "", "cf32"},
    NamePattern{R"(\.(?:cf64|fc64)$)", "", "cf64"}, NamePattern{R"(\.u8$)", "", "u8"},
    NamePattern{R"(\.s8$)", "", "i8"}, NamePattern{R"(\.s16$)", "", "i16"}, NamePattern{R"(\.f32$)", "", "f32"},
    // rtl_433's demodulated output: g001_433.92M_250k.am.s16
    NamePattern{R"(\.[af]m\.s16$)", "", "ri16"}, NamePattern{R"(\.[af]m\.f32$)", "", "rf32"},
    // gqrx_20240301_120000_433000000_1000000_fc.raw
    NamePattern{R"(gqrx_(<T>)_(<N>)_(<N>)_fc)", "tfr", "cf32"},
    // The same with two other words in place of its date and time.
    NamePattern{R"(^gqrx_[^_]*_[^_]*_(<N>)_(<N>)_fc)", "fr", "cf32"},
    // SatDump: 2024-03-01_12-00-00_6000000SPS_1701300000Hz.cs16, or in older versions .s16
    NamePattern{R"((<T>)_(\d+)sps_(\d+)hz)", "trf", "c"},
    // osmocom_fft: name-f4.339200e+08-s2.000000e+06-t20240301120000.cfile
    NamePattern{R"(-f(<N>)(?:hz)?-s(<N>)(?:hz)?(?:-t\d|\.cfile))", "fr"},
    // URH: HackRF-20240301_120000-433_92MHz-2_4MSps-2MHz.complex16s
    NamePattern{R"(-(\d{1,3}(?:_\d+)?[kmg])hz-(\d+(?:_\d+)?[kmg])sps)", "fr"},
    // KiwiSDR: 20240301T120000Z_77500_site_iq.wav
    NamePattern{R"(\d{8}t\d{6}z_(\d+)_(?:.*_)?iq<.>)", "f"},
    // hackrf_transfer and airspy_rx: HackRF_20240301_120000Z_433920kHz_IQ.wav
    NamePattern{R"(^(?:hackrf|airspy)_(<T>)z_\d+khz_iq)", "l"},
    // SDRangel: rec0_2024-03-01T12_00_00_250.wav
    NamePattern{R"((\d{4}-\d\d-\d\dt\d\d_\d\d_\d\d_\d{3})<.>)", "t"},
    // Any time that ends in Z.
    NamePattern{R"(<_>(<T>)z<.>)", "t"},
    // SDR#, HDSDR and SDRuno: SDRSharp_20240301_120000Z_145800000Hz_IQ.wav
    NamePattern{R"(\d{6}z_(<N>)hz)", "f"},
    // The same without a Z, and SDR++: baseband_145800000Hz_12-00-00_01-03-2024.wav
    NamePattern{R"(<_>(?:sdrsharp|hdsdr|sdruno|sdrconnect|baseband)_(?:.*?_)??(<N>)hz)", "f"},
    // SDR#'s 12-00-00_145800000Hz.wav, and SDR Console's 01-Mar-2024 120000.000 7.100MHz.wav
    NamePattern{R"((?:^\d\d-\d\d-\d\d_|\d{6}\.\d{3} )(<N>)hz)", "f"},
    // rtl_433's g001_433.92M_250k.cu8, and any other name with one frequency and a rate.
    NamePattern{R"(<_>(<N>)sps<.>)", "r"}, NamePattern{R"(<_>(\d+(?:\.\d+)?m)hz[_-](\d+(?:\.\d+)?k)<.>)", "fr"},
    NamePattern{R"(<_>(\d+(?:\.\d+)?k)[_-](\d+(?:\.\d+)?m)hz<.>)", "rf"},
    NamePattern{R"(^(?=.*\d[kmg]?sps<.>).*?<_>(<N>)hz<.>)", "f", "", true},
    NamePattern{R"(<_>(<N>)hz[_-]<N>sps<.>)", "f"},
    // Alone, a number from 100 MHz up is too high for a rate.
    NamePattern{R"(<_>([1-9]\d{2,}(?:\.\d+)?m|[1-9]\d*(?:\.\d+)?g|[1-9]\d{5,}k|[1-9]\d{8,})hz<.>)", "f", "", true}};

/// Demodulated audio is named for a frequency that it no longer has.
constexpr const char* kAudioName = R"(^audio_|_af<.>|\.[af]m\.(?:s16|f32)$)";
constexpr const char* kNamedQuantity = R"(<_>(<N>)hz<.>|<_>(\d+(?:\.\d+)?k)<.>)";

std::regex name_regex(std::string expression) {
  constexpr std::array kParts{std::pair{"<N>", R"(\d+(?:\.\d+)?(?:e\+?\d+)?[kmg]?)"},
                              std::pair{"<T>", R"(\d{4}(?:[-_.t: ]?\d\d){5}(?:[-_.]\d{3})??)"},
                              std::pair{"<_>", "(?:^|[^a-z0-9.]|[a-z]\\.)"}, std::pair{"<.>", "(?![a-z0-9])"}};
  for (const auto& [part, meaning] : kParts) {
    for (std::size_t at = expression.find(part); at != std::string::npos; at = expression.find(part)) {
      expression.replace(at, 3, meaning);
    }
  }
  return std::regex(expression);
}

std::string folded(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::optional<std::int64_t> named_time_ns(std::string digits) {
  std::erase_if(digits, [](unsigned char letter) { return std::isdigit(letter) == 0; });
  return parse_utc_ns(fmt::format("{}T{}.{}0", digits.substr(0, 8), digits.substr(8, 6), digits.substr(14)));
}

std::optional<double> named_hz(std::string number) {
  std::ranges::replace(number, '_', '.');
  // As an exponent, the prefix costs no rounding.
  if (const std::size_t prefix = std::string_view("kmg").find(number.back()); prefix != std::string_view::npos) {
    number = fmt::format("{}e{}", number.substr(0, number.size() - 1), 3 * prefix + 3);
  }
  const std::optional<double> hz = config::parse_number(number);
  return hz <= kMaxStreamHz ? hz : std::nullopt;
}

void heed_datatype(std::string_view name, NameFacts& facts) {
  if (facts.datatype) return;
  if (name == "c" && facts.values) facts.datatype = Datatype{*facts.values};
  if (const auto whole = parse_datatype(name)) facts.datatype = whole;
  if (const auto values = parse_datatype("r" + std::string(name))) facts.values = values->type;
}

void heed_group(char meaning, const std::string& text, const std::string& path, NameFacts& facts) {
  StreamFacts& stream = facts.stream;
  if (meaning == 'f' && !stream.center_frequency_hz) stream.center_frequency_hz = named_hz(text);
  if (meaning == 'r' && !stream.sample_rate_hz && named_hz(text) > 0) stream.sample_rate_hz = named_hz(text);
  if ((meaning == 't' || meaning == 'l') && !facts.time_ns) facts.time_ns = named_time_ns(text);
  if (meaning == 'l') spdlog::warn("{}: taking its name's time for UTC, though its recorder writes local time", path);
}

}  // namespace

NameFacts read_file_name(const std::string& path) {
  static const std::vector<std::regex> patterns = [] {
    std::vector<std::regex> all;
    all.reserve(kNamePatterns.size());
    for (const NamePattern& pattern : kNamePatterns) all.push_back(name_regex(pattern.expression));
    return all;
  }();
  static const std::regex audio = name_regex(kAudioName);
  static const std::regex quantity = name_regex(kNamedQuantity);
  // Only a capital M stands for MHz, since 20m is a band.
  static const std::regex bare_mega(R"((\d)M(?![A-Za-z0-9]))");

  std::string name = std::filesystem::path(path).filename();
  if (name.size() > NAME_MAX) return {};
  name = folded(std::regex_replace(name, bare_mega, "$1MHz"));
  NameFacts facts;
  for (std::size_t row = 0; row < patterns.size(); ++row) {
    const NamePattern& pattern = kNamePatterns.at(row);
    std::smatch match;
    if ((pattern.needs_datatype && !facts.datatype) || !std::regex_search(name, match, patterns[row])) continue;
    heed_datatype(pattern.datatype, facts);
    for (std::size_t i = 0; i < pattern.groups.size(); ++i) heed_group(pattern.groups[i], match[i + 1], path, facts);
    // These recorders have one input, whatever a preset has.
    if (pattern.groups.size() > 1) facts.stream.channels = 1;
  }
  if (std::regex_search(name, audio)) facts.stream.center_frequency_hz.reset();
  for (std::sregex_iterator match(name.begin(), name.end(), quantity), end; match != end; ++match) {
    if (const auto hz = named_hz(match->str(1) + match->str(2))) facts.quantities_hz.push_back(*hz);
  }
  return facts;
}

std::string lower_case_extension(const std::string& path) { return folded(std::filesystem::path(path).extension()); }

}  // namespace dechirp
