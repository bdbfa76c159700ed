#include "io/recordings/readers/auxi.hpp"

#include <spdlog/spdlog.h>

#include <cmath>
#include <pugixml.hpp>

#include "config/hints.hpp"
#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

std::optional<double> positive_attribute(const pugi::xml_document& xml, const char* name) {
  const pugi::xml_node holder = xml.find_node([&](pugi::xml_node node) { return !node.attribute(name).empty(); });
  const double number = config::parse_number(holder.attribute(name).value()).value_or(0);
  return number > 0 && number <= kMaxStreamHz ? std::optional(number) : std::nullopt;
}

Segment read_xml_auxi(const pugi::xml_document& xml) {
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

  constexpr std::size_t kNextFileOffset = 68;
  const std::string_view next = chunk.substr(std::min(chunk.size(), kNextFileOffset));
  if (const std::string file(next.substr(0, next.find('\0'))); lower_case_extension(file) == ".wav") {
    spdlog::warn("{}: the recording goes on in {}, which is not read; pipe both through cat to search across them",
                 name, printable(file));
  }
  return segment;
}

/// u32 centre frequency | u32 | u32 seconds since 1970
Segment read_rcvr(std::string_view chunk) {
  Segment segment;
  if (const auto hz = field_at<std::uint32_t>(chunk, 0); hz > 0) segment.center_frequency_hz = hz;
  if (const auto seconds = field_at<std::uint32_t>(chunk, 8); seconds > 0) segment.time_ns = seconds_after(0, seconds);
  return segment;
}

}  // namespace

Segment read_auxi(std::string_view chunk, std::string_view rcvr, const std::string& name) {
  const NameFacts named = read_file_name(name);
  // It finds the encoding, and keeps what it has read of a document that is cut short.
  pugi::xml_document xml;
  xml.load_buffer(chunk.data(), chunk.size());
  const bool is_xml = !xml.document_element().empty();
  Segment segment = is_xml ? read_xml_auxi(xml) : read_binary_auxi(chunk, name, named.time_ns);
  if (!chunk.empty() && !segment.time_ns && !segment.center_frequency_hz) {
    spdlog::warn("{}: its auxi chunk holds no time or frequency in a known form", name);
  }
  if (chunk.empty()) segment = read_rcvr(rcvr);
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
