#include "io/zmq/tag_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

enum class Pmt : std::uint8_t {
  yes,
  no,
  symbol,
  int32,
  real,
  complex,
  nil,
  pair,
  vector,
  dictionary,
  array,
  uint64,
  tuple,
  int64
};

/// Of an element of each subtype of Pmt::array.
constexpr std::array<std::size_t, 12> kPmtElementBytes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};

/// The header states no length, so every PMT has to be walked to find the items.
class TagReader {
 public:
  explicit TagReader(Bytes part) : part_(part) {}

  TaggedItems read() {
    take(kTagHeaderStart.size());
    TaggedItems message{.first_item = little_endian()};
    const std::uint64_t count = little_endian();
    if (count > kMaxTags)
      throw InputError(fmt::format("its header claims {} tags, and the limit is {}", count, kMaxTags));
    for (std::uint64_t i = 0; i < count; ++i) {
      if (const std::optional<StreamTag> tag = read_tag()) message.tags.push_back(*tag);
      skip(0);
    }
    std::ranges::stable_sort(message.tags, {}, [](const StreamTag& tag) { return std::pair(tag.item, tag.kind); });
    message.items = {part_.subspan(at_)};
    return message;
  }

 private:
  Bytes take(std::uint64_t count) {
    if (count > part_.size() - at_) {
      throw InputError(fmt::format("its GNU Radio tag header is cut short: the message ends at byte {}", part_.size()));
    }
    if (at_ + count > kMaxTagHeaderBytes) {
      throw InputError(fmt::format("its tags take more than the limit of {} bytes", kMaxTagHeaderBytes));
    }
    return part_.subspan(std::exchange(at_, at_ + count), count);
  }

  std::uint64_t little_endian() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::uint64_t big_endian(std::size_t bytes) {
    std::uint64_t value = 0;
    for (const std::byte byte : take(bytes)) value = value << 8U | std::to_integer<std::uint64_t>(byte);
    return value;
  }

  Pmt type() { return static_cast<Pmt>(big_endian(1)); }

  std::optional<StreamTag> read_tag() {
    const std::uint64_t item = little_endian();
    const std::string_view key = read_key();
    if (key == "rx_time") return StreamTag{.item = item, .kind = StreamTag::Kind::time, .time_ns = read_time()};
    if (key == "rx_rate") return StreamTag{.item = item, .kind = StreamTag::Kind::rate, .hz = read_number(key)};
    if (key == "rx_freq") return StreamTag{.item = item, .kind = StreamTag::Kind::frequency, .hz = read_number(key)};
    skip(0);
    return std::nullopt;
  }

  std::string_view read_key() {
    if (type() == Pmt::symbol) return as_text(take(big_endian(2)));
    --at_;
    skip(0);
    return {};
  }

  double read_number(std::string_view key) {
    switch (type()) {
      case Pmt::int32:
        return static_cast<std::int32_t>(big_endian(4));
      case Pmt::int64:
        return static_cast<double>(static_cast<std::int64_t>(big_endian(8)));
      case Pmt::uint64:
        return static_cast<double>(big_endian(8));
      case Pmt::real:
        if (const auto value = std::bit_cast<double>(big_endian(8)); std::isfinite(value)) return value;
        break;
      default:
        break;
    }
    throw InputError(fmt::format("its {} tag holds something other than a finite number", key));
  }

  std::int64_t read_time() {
    constexpr double kLastSecond = 9e9;
    const Pmt container = type();
    if (container == Pmt::pair || (container == Pmt::tuple && big_endian(4) == 2)) {
      const double seconds = read_number("rx_time");
      const double fraction = read_number("rx_time");
      if (seconds >= 0 && fraction >= 0 && seconds + fraction < kLastSecond) {
        return std::llround(seconds * 1e9L) + std::llround(fraction * 1e9);
      }
    }
    throw InputError("its rx_time tag is not a tuple of whole seconds since 1970 and a fraction");
  }

  void skip(int depth) {
    if (depth > kMaxTagDepth) throw InputError(fmt::format("a tag nests deeper than {}", kMaxTagDepth));
    Pmt kind = type();
    // Lists and dictionaries are chains, and their length is no nesting.
    for (; kind == Pmt::pair || kind == Pmt::dictionary; kind = type()) skip(depth + 1);
    switch (kind) {
      case Pmt::yes:
      case Pmt::no:
      case Pmt::nil:
        break;
      case Pmt::symbol:
        take(big_endian(2));
        break;
      case Pmt::int32:
        take(4);
        break;
      case Pmt::int64:
      case Pmt::uint64:
      case Pmt::real:
        take(8);
        break;
      case Pmt::complex:
        take(16);
        break;
      case Pmt::vector:
      case Pmt::tuple:
        for (std::uint64_t left = big_endian(4); left > 0; --left) skip(depth + 1);
        break;
      case Pmt::array:
        skip_array();
        break;
      default:
        reject_type();
    }
  }

  void skip_array() {
    const std::uint64_t subtype = big_endian(1);
    if (subtype >= kPmtElementBytes.size()) reject_type();
    const std::uint64_t count = big_endian(4);
    take(big_endian(1));
    take(count * kPmtElementBytes.at(subtype));
  }

  [[noreturn]] void reject_type() const {
    throw InputError(fmt::format("a tag has the unknown type {:#04x} at byte {}, which hides where the samples start",
                                 std::to_integer<int>(part_[at_ - 1]), at_ - 1));
  }

  Bytes part_;
  std::size_t at_ = 0;
};

}  // namespace

TaggedItems parse_tag_header(Bytes part) {
  if (!as_text(part).starts_with(kTagHeaderStart)) {
    throw InputError(
        "it does not start with GNU Radio's tag header, which input.framing = \"gnuradio\" expects; turn the sink's "
        "pass_tags on, or set input.framing = \"native\"");
  }
  return TagReader(part).read();
}

}  // namespace dechirp
