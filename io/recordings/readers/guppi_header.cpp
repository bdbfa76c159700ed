#include "io/recordings/readers/guppi_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/hints.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kCardBytes = 80;
constexpr std::size_t kCardKeyBytes = 8;
constexpr int kMaxCards = 4096;
constexpr std::int64_t kMaxGuppiBlockBytes = std::int64_t{1} << 40;
constexpr std::int64_t kMaxGuppiChannels = 1 << 20;

bool is_card_text(std::string_view card) {
  return std::ranges::all_of(card, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

/// A value is quoted, or runs up to a comment.
std::string_view card_value(std::string_view card) {
  const std::string_view value = config::trimmed(card.substr(kCardKeyBytes + 1));
  return value.starts_with('\'') ? value.substr(1, value.find('\'', 1) - 1) : value.substr(0, value.find('/'));
}

GuppiShape read_guppi_shape(const Keywords& cards) {
  const std::int64_t bits = cards.whole("NBITS", 1, 64, 8);
  if (bits != 2 && bits != 4 && bits != 8 && bits != 16) cards.reject("NBITS", "2, 4, 8 or 16");
  if (cards.text("DATATYPE") == "FLOAT") cards.reject("DATATYPE", "INTEGER");
  const std::int64_t products = cards.whole("NPOL", 1, 4);
  if (products == 3) cards.reject("NPOL", "1, 2 or 4");

  GuppiShape shape;
  shape.block_bytes = cards.whole("BLOCSIZE", 1, kMaxGuppiBlockBytes);
  shape.channels = cards.whole("OBSNCHAN", 1, kMaxGuppiChannels);
  shape.polarizations = products == 1 ? 1 : 2;
  shape.bits = bits;
  shape.bandwidth_hz = cards.megahertz("OBSBW");
  shape.interval_s = cards.number("TBIN");
  // No card says so, but a band that was never channelised has real samples, at twice its width.
  const double cycles_per_sample = std::abs(shape.bandwidth_hz.value_or(0)) * shape.interval_s.value_or(0);
  shape.is_complex = shape.channels > 1 || std::abs(cycles_per_sample - 0.5) > 1e-5;
  // Two samples may share a byte, but two channels' stretches of a block may not.
  const std::uint64_t row_bytes = shape.channels * std::max<std::uint64_t>(shape.bytes_of(1), 1);
  if (shape.block_bytes % row_bytes != 0) {
    cards.reject("BLOCSIZE", fmt::format("a multiple of {}, the bytes in a sample of every channel", row_bytes));
  }
  shape.overlap = cards.whole("OVERLAP", 0, shape.block_samples() - 1, 0);
  if (shape.overlap * shape.sample_bits() % 8 != 0) cards.reject("OVERLAP", "a whole number of bytes");
  shape.time_major = cards.text("PKTFMT") == "SIMPLE";
  return shape;
}

bool is_first_card(std::string_view card) {
  return card.size() == kCardBytes && card[0] != ' ' && card.substr(kCardKeyBytes, 2) == "= " && is_card_text(card);
}

/// setigen pads even a header that needs no padding.
bool has_needless_padding(ByteStream& stream, std::uint64_t block_bytes) {
  if (stream.peek(kGuppiAlignment).find_first_not_of('\0') != std::string_view::npos) return false;
  const std::uint64_t end = kGuppiAlignment + block_bytes;
  return stream.left() == end || is_first_card(stream.look_ahead(end, kCardBytes));
}

}  // namespace

bool starts_as_guppi(ByteStream& stream) { return is_first_card(stream.peek(kCardBytes)); }

void skip_guppi_padding(ByteStream& stream, const GuppiHeader& header) {
  if (header.direct_io && !starts_as_guppi(stream)) stream.advance(-header.shape.block_bytes % kGuppiAlignment);
}

std::optional<GuppiHeader> take_guppi_header(ByteStream& stream) {
  const std::uint64_t start = stream.position();
  GuppiHeader header{Keywords(stream.name())};
  for (int count = 0;; ++count) {
    const std::string card = stream.take(kCardBytes);
    if (card.size() < kCardBytes) return std::nullopt;
    if (card.starts_with("END ")) break;
    if (count == kMaxCards || !is_card_text(std::string_view(card).substr(0, kCardKeyBytes))) {
      refuse_file(stream.name(), fmt::format("the GUPPI header at byte {} is damaged: it has no END within {} cards of "
                                             "text",
                                             start, kMaxCards));
    }
    if (card[kCardKeyBytes] == '=') header.cards.add(std::string_view(card).substr(0, kCardKeyBytes), card_value(card));
  }
  header.shape = read_guppi_shape(header.cards);
  header.direct_io = header.cards.number("DIRECTIO").value_or(0) != 0;
  if (!header.direct_io) return header;
  const std::uint64_t padding = (start - stream.position()) % kGuppiAlignment;
  stream.advance(padding == 0 && has_needless_padding(stream, header.shape.block_bytes) ? kGuppiAlignment : padding);
  return header;
}

}  // namespace dechirp
