#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "config/hints.hpp"
#include "io/recordings/readers/keywords.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kUsualDadaHeaderBytes = 4096;
constexpr std::int64_t kMaxDadaHeaderBytes = 1 << 20;
constexpr std::int64_t kMaxDadaChannels = 1 << 16;
/// Their samples are interleaved in blocks, or are not plain two's complement.
constexpr std::array kInstrumentsPackedOtherwise{"CASPSR", "MKBF", "MKBFRo", "UWB", "CPSR2", "BPSR", "Mark4", "Mark5"};

/// Lines of "KEY value # comment", up to the first zero.
Keywords parse_dada_header(std::string_view text, const std::string& name) {
  Keywords header(name);
  for (std::string_view line : config::split(text.substr(0, text.find('\0')), '\n')) {
    line = config::trimmed(line.substr(0, line.find('#')));
    const std::size_t space = line.find_first_of(" \t");
    if (space != std::string_view::npos) header.add(line.substr(0, space), line.substr(space));
  }
  return header;
}

Keywords take_dada_header(ByteStream& stream) {
  const std::size_t size = parse_dada_header(stream.peek(kUsualDadaHeaderBytes), stream.name())
                               .whole("HDR_SIZE", 1, kMaxDadaHeaderBytes, kUsualDadaHeaderBytes);
  const std::string text = stream.take(size);
  if (text.size() < size) refuse_file(stream.name(), fmt::format("cut short: it ends inside its {}-byte header", size));
  return parse_dada_header(text, stream.name());
}

StoredType dada_type(const Keywords& header) {
  const std::int64_t bits = header.whole("NBIT", -64, 64);
  if (bits == 8 || bits == 16) return StoredType::of(bits == 8 ? Component::i8 : Component::i16);
  if (std::abs(bits) != 32) header.reject("NBIT", "8, 16 or 32: narrower samples have no agreed packing");
  return StoredType::of(Component::f32);
}

void refuse_other_dada_orders(const Keywords& header, const FileLayout& layout) {
  const std::string instrument = header.text("INSTRUMENT");
  if (std::ranges::find(kInstrumentsPackedOtherwise, instrument) != kInstrumentsPackedOtherwise.end()) {
    refuse_file(header.file(), fmt::format("INSTRUMENT {} packs its samples in a way of its own, which is not "
                                           "supported.\nUnpack it to SigMF or bare samples",
                                           instrument));
  }
  const std::string state = header.text("STATE");
  if (!state.empty() && state != "Analytic" && state != "Nyquist") {
    header.reject("STATE", "Analytic or Nyquist: detected powers cannot be dechirped");
  }
  if (layout.row_channels == 1) return;
  const std::string order = header.text("ORDER");
  if (order != "TFP" && !(layout.channels == 1 && (order.empty() || order == "TF"))) {
    header.reject("ORDER", "TFP (time, frequency, polarisation) when there are several channels");
  }
}

std::optional<std::int64_t> dada_start_ns(const Keywords& header, const FileLayout& layout) {
  const std::string start = header.text("UTC_START");
  if (start.empty()) return std::nullopt;
  const std::int64_t offset_bytes = header.whole("OBS_OFFSET", 0, kMaxIndex, 0);
  std::optional<std::int64_t> time_ns;
  if (layout.sample_rate_hz) {
    const long double offset_s = static_cast<long double>(offset_bytes) / layout.row_bytes() / *layout.sample_rate_hz;
    time_ns = seconds_after(parse_utc_ns(start), offset_s + header.number("PICOSECONDS").value_or(0) * 1e-12L);
  }
  if (!time_ns) spdlog::warn("{}: cannot tell the time from UTC_START \"{}\"", header.file(), printable(start));
  return time_ns;
}

}  // namespace

bool starts_as_dada(ByteStream& stream) {
  // Looking further only at text spares a slow pipe of samples the wait.
  const auto is_binary = [](unsigned char letter) { return letter < '\t' || letter > '~'; };
  if (std::ranges::any_of(stream.peek(4), is_binary)) return false;
  const Keywords header = parse_dada_header(stream.peek(kUsualDadaHeaderBytes), stream.name());
  return !header.text("HDR_SIZE").empty() || !header.text("NBIT").empty() || header.text("HEADER") == "DADA";
}

ContainerPtr open_dada(ByteStream stream, const ReadOptions& options) {
  const Keywords header = take_dada_header(stream);
  FileLayout layout{.name = stream.name(), .kind = "PSRDADA", .type = dada_type(header), .has_channels = true};
  layout.is_complex = header.whole("NDIM", 1, 2, 1) == 2;
  layout.channels = header.whole("NPOL", 1, 2, 1);
  layout.row_channels = header.whole("NCHAN", 1, kMaxDadaChannels, 1);
  refuse_other_dada_orders(header, layout);
  layout.row_channel = choose_frequency_channel(stream.name(), layout.row_channels, options);
  header.note({"SOURCE", "TELESCOPE", "INSTRUMENT", "NCHAN"}, layout);

  const double bandwidth_hz = header.megahertz("BW").value_or(0);
  const double channel_hz = bandwidth_hz / layout.row_channels;
  if (bandwidth_hz != 0) layout.lower_sideband = bandwidth_hz < 0;
  layout.sample_rate_hz = sampling_rate_hz(header, "TSAMP", 1e-6, std::abs(channel_hz) * (layout.is_complex ? 1 : 2));

  Segment segment{.time_ns = dada_start_ns(header, layout)};
  if (const std::optional<double> center_hz = header.megahertz("FREQ")) {
    if (bandwidth_hz == 0 && (!layout.is_complex || layout.row_channels > 1)) header.reject("BW", "a bandwidth in MHz");
    // FREQ is the middle of the band, and real samples have their 0 Hz at its edge.
    segment.center_frequency_hz = channel_center_hz(*center_hz, bandwidth_hz, layout.row_channel, layout.row_channels) -
                                  (layout.is_complex ? 0 : channel_hz / 2);
  }
  // Writers differ on whether FILE_SIZE counts the header.
  const std::uint64_t planned = header.whole("FILE_SIZE", 0, kMaxIndex, 0);
  if (const auto left = stream.left(); left && stream.position() + *left < planned) {
    spdlog::warn(
        "{}: it holds {} bytes of samples, fewer than its FILE_SIZE of {}; it is cut short, or the last of its "
        "observation",
        stream.name(), *left, planned);
  }
  return open_rest(std::move(stream), std::move(layout), segment);
}

}  // namespace dechirp
