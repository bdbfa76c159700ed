#include "io/recordings/readers/auxi.hpp"

#include <spdlog/spdlog.h>

#include <cmath>

#include "config/hints.hpp"
#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

std::optional<double> positive_attribute(std::string_view xml, const std::string& name) {
  const std::string opening = " " + name + "=\"";
  const std::size_t start = xml.find(opening);
  if (start == std::string_view::npos) return std::nullopt;
  xml.remove_prefix(start + opening.size());
  const double number = config::parse_number(xml.substr(0, xml.find('"'))).value_or(0);
  return number > 0 && number <= kMaxStreamHz ? std::optional(number) : std::nullopt;
}

Segment read_xml_auxi(std::string_view xml) {
  const std::optional<double> seconds = positive_attribute(xml, "UTCSeconds");
  return {0, seconds ? seconds_after(0, *seconds) : std::nullopt, positive_attribute(xml, "RadioCenterFreq")};
}

/// It starts with eight 16-bit fields: year, month, weekday, day, hour, minute, second, millisecond.
Segment read_binary_auxi(std::string_view chunk, const std::string& name, std::optional<std::int64_t> named_ns) {
  constexpr std::size_t kCenterOffset = 32;
  constexpr double kZoneStepS = 900;
  const auto part = [&](std::size_t number) { return field_at<std::uint16_t>(chunk, 2 * number); };
  const std::string time =
      fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", part(0), part(1), part(3), part(4), part(5), part(6));
  Segment segment;
  segment.time_ns = seconds_after(parse_utc_ns(time), part(7) / 1000.0L);
  if (const auto hz = field_at<std::uint32_t>(chunk, kCenterOffset); hz > 0) segment.center_frequency_hz = hz;

  // Some programs write local time here. The name's is UTC, but has no milliseconds.
  if (segment.time_ns && named_ns) {
    const double zone_s = kZoneStepS * std::round((*segment.time_ns - *named_ns) / 1e9 / kZoneStepS);
    segment.time_ns = seconds_after(segment.time_ns, -zone_s);
  } else if (segment.time_ns) {
    spdlog::warn("{}: taking the auxi chunk's time for UTC, though some programs write local time there", name);
  }
  return segment;
}

}  // namespace

Segment read_auxi(std::string_view chunk, const std::string& name) {
  const NameFacts named = read_file_name(name);
  // Without its zeros, UTF-16 is ASCII where that matters.
  std::string text(chunk);
  std::erase(text, '\0');
  const bool is_xml = text.find("<?xml") != std::string::npos || text.find("<SDR-XML") != std::string::npos;
  Segment segment = is_xml ? read_xml_auxi(text) : read_binary_auxi(chunk, name, named.time_ns);
  if (!chunk.empty() && !segment.time_ns && !segment.center_frequency_hz) {
    spdlog::warn("{}: its auxi chunk holds no time or frequency in a known form", name);
  }
  if (!segment.time_ns) segment.time_ns = named.time_ns;

  if (const std::optional<double> named_hz = named.stream.center_frequency_hz) {
    constexpr double kNameRoundingHz = 1000;
    const bool overflows_chunk = !is_xml && *named_hz >= 0x1p32;
    if (!segment.center_frequency_hz || overflows_chunk) segment.center_frequency_hz = named_hz;
    if (std::abs(*segment.center_frequency_hz - *named_hz) > kNameRoundingHz) {
      spdlog::warn("{}: using the auxi chunk's centre frequency, {} Hz, and not the name's", name,
                   *segment.center_frequency_hz);
    }
  }
  return segment;
}

}  // namespace dechirp
