#include "io/packets/vita49.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "dechirp/error.hpp"

namespace dechirp::packets::vita49 {
namespace {

constexpr std::size_t kWordBytes = 4;
constexpr double kUnitsPerHz = 0x1p20;
constexpr std::uint32_t kDataType = 1;
constexpr std::uint32_t kContextType = 4;
/// Of the packets in which DIFI states its version.
constexpr std::uint32_t kVersionClass = 4;
constexpr std::uint32_t kFloatItems = 14;

/// Bits of a context packet's indicator word.
enum Field : unsigned { bandwidth = 29, rf_reference = 27, rf_offset = 26, rate = 21, state = 16, format = 15 };
/// The words of each field, from bit 31 down to the last that is read.
constexpr std::array<std::size_t, 17> kFieldWords{0, 1, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 1, 1, 2, 1, 2};
/// Each of these announces a further indicator word.
constexpr std::uint32_t kMoreIndicators = 0b1000'1110;

class WordReader {
 public:
  explicit WordReader(Bytes bytes) : rest_(bytes) {}

  /// Up to two.
  std::uint64_t take(std::size_t words) {
    if (words * kWordBytes > rest_.size()) throw InputError("it ends before the VITA 49 fields that it announces");
    const Bytes field = rest_.first(words * kWordBytes);
    rest_ = rest_.subspan(field.size());
    return read_number(field, true);
  }
  std::uint32_t take_last() {
    const std::uint32_t word = WordReader(rest_.last(std::min(kWordBytes, rest_.size()))).take(1);
    rest_ = rest_.first(rest_.size() - kWordBytes);
    return word;
  }
  [[nodiscard]] Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
};

class WordWriter {
 public:
  explicit WordWriter(std::span<std::byte> bytes) : rest_(bytes) {}

  void put(std::uint64_t number, std::size_t words) {
    write_number(number, rest_.first(words * kWordBytes), true);
    rest_ = rest_.subspan(words * kWordBytes);
  }
  /// `flags` are the header's bits 31 to 24, but for that of the class id.
  void put_prologue(std::uint32_t flags, std::size_t words, std::uint64_t class_bits, const Place& place) {
    constexpr std::uint32_t kClassAndStamps = 0x08e00000;
    constexpr std::uint64_t kDifiOrganisation = 0x6a621e;
    put(flags | kClassAndStamps | place.count % 16 << 16U | words, 1);
    put(0, 1);
    put(kDifiOrganisation << 32U | class_bits, 2);
    put(place.seconds, 1);
    put(place.picoseconds, 2);
  }

 private:
  std::span<std::byte> rest_;
};

double to_hz(std::uint64_t field) { return static_cast<double>(static_cast<std::int64_t>(field)) / kUnitsPerHz; }

/// An item that is narrower than its packing field lies in the field's highest bits, so the field is read.
PayloadFormat read_format(std::uint32_t word) {
  const std::uint32_t kind = bit_field(word, 30, 29);
  const std::uint32_t items = bit_field(word, 28, 24);
  const std::uint32_t bits = std::max(bit_field(word, 5, 0), bit_field(word, 11, 6)) + 1;
  const bool is_float = items == kFloatItems;
  return {kind == 1, is_float, bits, kind <= 1 && (is_float ? bits == 32 : items == 0 && bits <= 16)};
}

std::uint64_t format_field(const Stream& stream) {
  const ValueCoding coding = ValueCoding::of(stream.format.component, true);
  const std::uint64_t items = coding.kind == ValueCoding::Kind::floating ? kFloatItems : 0;
  const std::uint64_t packing = stream.format.is_complex ? 0b101 : 0b100;
  const std::uint64_t vector = values_per_sample(stream) / (stream.format.is_complex ? 2 : 1);
  return (packing << 29U | items << 24U | (coding.bits - 1) << 6U | (coding.bits - 1)) << 32U | (vector - 1);
}

/// Of a trailer or a state field.
std::optional<bool> inversion_in(std::uint64_t word) {
  return has_bit(word, 26) ? std::optional(has_bit(word, 14)) : std::nullopt;
}

}  // namespace

bool fills(Bytes datagram) {
  return datagram.size() >= kWordBytes && kWordBytes * read_number(datagram.subspan(2, 2), true) == datagram.size();
}

Prologue read_prologue(Bytes datagram) {
  if (!fills(datagram)) {
    throw InputError(fmt::format("its {} bytes do not start with a VITA 49 header of that length", datagram.size()));
  }
  WordReader words(datagram);
  const std::uint32_t header = words.take(1);
  const std::uint32_t type = bit_field(header, 31, 28);
  if (type > kDataType && type != kContextType) return {};
  Prologue prologue{.type = type == kContextType ? Prologue::Type::context : Prologue::Type::data,
                    .count = bit_field(header, 19, 16),
                    .seconds_kind = Prologue::Seconds(bit_field(header, 23, 22)),
                    .fraction_kind = Prologue::Fraction(bit_field(header, 21, 20))};
  if (type != 0) prologue.stream_id = words.take(1);
  const std::uint64_t class_id = has_bit(header, 27) ? words.take(2) : 0;
  if (type == kContextType && bit_field(class_id, 15, 0) == kVersionClass) return {};
  if (prologue.seconds_kind != Prologue::Seconds::none) prologue.seconds = static_cast<std::int64_t>(words.take(1));
  if (prologue.fraction_kind != Prologue::Fraction::none) prologue.fraction = words.take(2);
  if (prologue.type == Prologue::Type::data) {
    prologue.holds_spectra = has_bit(header, 24);
    prologue.pad_bits = bit_field(class_id, 63, 59);
    if (has_bit(header, 26)) prologue.trailer = words.take_last();
  }
  prologue.body = words.rest();
  return prologue;
}

Context updated(Context context, Bytes body) {
  WordReader words(body);
  const std::uint32_t present = words.take(1);
  for (int more = std::popcount(present & kMoreIndicators); more > 0; --more) words.take(1);
  std::array<std::uint64_t, 32> fields{};
  for (unsigned bit = 31; bit >= Field::format; --bit) {
    if (has_bit(present, bit)) fields.at(bit) = words.take(kFieldWords.at(31 - bit));
  }
  // DIFI obliges a sender to fill in every field, and one that does not know gives 0.
  if (fields[Field::rate] != 0) context.sample_rate_hz = to_hz(fields[Field::rate]);
  if (context.sample_rate_hz.value_or(1) < 0) throw InputError("it states a negative sample rate");
  if (fields[Field::rf_reference] != 0)
    context.center_frequency_hz = to_hz(fields[Field::rf_reference]) + to_hz(fields[Field::rf_offset]);
  if (fields[Field::format] != 0) context.format = read_format(fields[Field::format] >> 32U);
  if (const std::optional<bool> inverted = inversion_in(fields[Field::state])) context.is_inverted = inverted;
  return context;
}

std::optional<bool> is_inverted(const Prologue& data, const Context& context) {
  const std::optional<bool> own = inversion_in(data.trailer);
  return own ? own : context.is_inverted;
}

std::array<std::byte, kPrologueBytes> data_prologue(const Place& place, std::size_t sample_bytes, bool has_trailer) {
  const std::size_t words = (sample_bytes + kWordBytes - 1) / kWordBytes;
  const std::uint64_t pad_bits = 8 * (kWordBytes * words - sample_bytes);
  const std::uint32_t trailers = has_trailer ? 1 : 0;
  std::array<std::byte, kPrologueBytes> bytes{};
  WordWriter(bytes).put_prologue(kDataType << 28U | trailers << 26U, kPrologueBytes / kWordBytes + words + trailers,
                                 pad_bits << 59U, place);
  return bytes;
}

std::array<std::byte, kContextBytes> context_packet(const Place& place, const Stream& stream) {
  constexpr std::uint32_t kDifiFields = 0xfbb98000;
  constexpr std::uint32_t kCoarseStamps = 1U << 24U;
  constexpr std::uint64_t kContextClass = 1;
  std::array<std::uint64_t, 32> fields{};
  fields[Field::bandwidth] = std::llround(stream.sample_rate_hz * kUnitsPerHz / (stream.format.is_complex ? 1 : 2));
  fields[Field::rf_reference] = std::llround(stream.center_frequency_hz * kUnitsPerHz);
  fields[Field::rate] = std::llround(stream.sample_rate_hz * kUnitsPerHz);
  fields[Field::format] = format_field(stream);

  std::array<std::byte, kContextBytes> bytes{};
  WordWriter words(bytes);
  words.put_prologue(kContextType << 28U | kCoarseStamps, kContextBytes / kWordBytes, kContextClass, place);
  words.put(kDifiFields, 1);
  for (unsigned bit = 31; bit >= Field::format; --bit) {
    if (has_bit(kDifiFields, bit)) words.put(fields.at(bit), kFieldWords.at(31 - bit));
  }
  return bytes;
}

}  // namespace dechirp::packets::vita49
