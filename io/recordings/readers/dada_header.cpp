#include "io/recordings/readers/dada_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "config/hints.hpp"

namespace dechirp {
namespace {

constexpr std::int64_t kMaxDadaHeaderBytes = 1 << 20;
constexpr std::int64_t kMaxDadaChannels = 1 << 16;
/// Their samples are interleaved in blocks, or are not plain two's complement.
constexpr std::array kInstrumentsPackedOtherwise{"CASPSR", "MKBF", "MKBFRo", "UWB", "CPSR2", "BPSR", "Mark4", "Mark5"};

bool starts_as_dada_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4), [](unsigned char letter) { return letter < '\t' || letter > '~'; });
}

void read_dada_values(const Keywords& header, DadaShape& shape) {
  const std::int64_t bits = header.whole("NBIT", -64, 64);
  if (bits != 2 && bits != 4 && bits != 8 && bits != 16 && std::abs(bits) != 32)
    header.reject("NBIT", "2, 4, 8, 16 or 32");
  const std::string encoding = header.text("ENCODING");
  const bool is_offset = encoding == "OFFSETBINARY" || (bits == 2 && encoding != "TWOSCOMPLEMENT");
  StoredType& type = shape.datatype.type;
  if (std::abs(bits) == 32) {
    type = StoredType::of(Component::f32);
  } else if (bits >= 8) {
    type = {is_offset ? StoredType::Kind::offset_integer : StoredType::Kind::integer,
            static_cast<std::size_t>(bits / 8)};
  } else {
    shape.values_per_byte = 8 / bits;
    shape.coding = is_offset ? Coding::offset_binary : Coding::twos_complement;
  }
}

void refuse_other_dada_orders(const Keywords& header, const DadaShape& shape) {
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
  if (shape.channels == 1) return;
  const std::string order = header.text("ORDER");
  if (order != "TFP" && !(shape.polarizations == 1 && (order.empty() || order == "TF"))) {
    header.reject("ORDER", "TFP (time, frequency, polarisation) when there are several channels");
  }
}

}  // namespace

Keywords parse_dada_header(std::string_view text, const std::string& name) {
  Keywords header(name);
  for (std::string_view line : config::split(text.substr(0, text.find('\0')), '\n')) {
    line = config::trimmed(line.substr(0, line.find('#')));
    const std::size_t space = line.find_first_of(" \t");
    if (space != std::string_view::npos) header.add(line.substr(0, space), line.substr(space));
  }
  return header;
}

bool is_dada_header(std::string_view bytes) {
  if (!starts_as_dada_text(bytes)) return false;
  const Keywords header = parse_dada_header(bytes.substr(0, kUsualDadaHeaderBytes), "");
  return !header.text("HDR_SIZE").empty() || !header.text("NBIT").empty() || header.text("HEADER") == "DADA";
}

bool starts_as_dada(ByteStream& stream) {
  // Looking further only at text spares a slow pipe of samples the wait.
  return starts_as_dada_text(stream.peek(4)) && is_dada_header(stream.peek(kUsualDadaHeaderBytes));
}

Keywords take_dada_header(ByteStream& stream) {
  const std::size_t size = parse_dada_header(stream.peek(kUsualDadaHeaderBytes), stream.name())
                               .whole("HDR_SIZE", 1, kMaxDadaHeaderBytes, kUsualDadaHeaderBytes);
  const std::string text = stream.take(size);
  if (text.size() < size) refuse_file(stream.name(), fmt::format("cut short: it ends inside its {}-byte header", size));
  return parse_dada_header(text, stream.name());
}

DadaShape read_dada_shape(const Keywords& header) {
  DadaShape shape;
  read_dada_values(header, shape);
  shape.datatype.is_complex = header.whole("NDIM", 1, 2, 1) == 2;
  shape.polarizations = header.whole("NPOL", 1, 2, 1);
  shape.channels = header.whole("NCHAN", 1, kMaxDadaChannels, 1);
  shape.bandwidth_hz = header.megahertz("BW").value_or(0);
  shape.interval_us = header.number("TSAMP");
  refuse_other_dada_orders(header, shape);
  return shape;
}

}  // namespace dechirp
