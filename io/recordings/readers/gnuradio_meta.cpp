#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/readers/stamp_follower.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

// A header precedes each segment. It is two serialised dictionaries: a fixed one, and one of the stream's other tags.
// Since it states its own length, entries are found by their bytes, and the values of unknown tags are never walked:
//
//   07 | 02 | u16 length | key | type | value, big-endian
namespace dechirp {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kFixedMetaHeaderBytes = 149;
constexpr double kMaxMetaHeaderBytes = 1 << 20;

/// From the type of the key's value on; empty if the key is absent.
std::string_view meta_entry(std::string_view header, std::string_view key) {
  const std::string entry = std::string("\7\2\0"sv) + static_cast<char>(key.size()) + std::string(key);
  const std::size_t at = header.find(entry);
  return at == std::string_view::npos ? "" : header.substr(at + entry.size());
}

std::optional<double> meta_number(std::string_view value) {
  constexpr char kInt32 = 3, kDouble = 4, kUint64 = 11, kInt64 = 13;
  const char type = field_at<char>(value, 0);
  const std::uint64_t bits = __builtin_bswap64(field_at<std::uint64_t>(value, 1));
  if (type == kInt32) return __builtin_bswap32(field_at<std::uint32_t>(value, 1));
  if (type == kUint64 || type == kInt64) return static_cast<double>(bits);
  if (type == kDouble && std::isfinite(std::bit_cast<double>(bits))) return std::bit_cast<double>(bits);
  return std::nullopt;
}

struct MetaHeader {
  Datatype datatype;
  std::uint64_t item_bytes = 0;
  double rate_hz = 0;
  std::uint64_t segment_bytes = 0;
  std::optional<std::int64_t> time_ns{};
  std::optional<double> frequency_hz{};
};

/// Gives nothing if the stream ends first.
std::optional<MetaHeader> take_meta_header(ByteStream& stream) {
  const std::uint64_t start = stream.position();
  std::string bytes = stream.take(kFixedMetaHeaderBytes);
  const auto number = [&](std::string_view key, double least, double most) {
    const std::optional<double> value = meta_number(meta_entry(bytes, key));
    if (value >= least && value <= most) return *value;
    refuse_file(stream.name(), fmt::format("the GNU Radio File Meta Sink header at byte {} is damaged: it has no {} "
                                           "from {} to {}",
                                           start, key, least, most));
  };
  if (bytes.size() < kFixedMetaHeaderBytes) return std::nullopt;
  const auto size = static_cast<std::size_t>(number("strt", kFixedMetaHeaderBytes, kMaxMetaHeaderBytes));
  bytes += stream.take(size - bytes.size());
  if (bytes.size() < size) return std::nullopt;

  constexpr std::array kTypes{"i8", "i16", "i32", "i32", "i64", "f32", "f64"};
  const char* type = kTypes.at(static_cast<std::size_t>(number("type", 0, kTypes.size() - 1)));
  const auto datatype =
      parse_datatype(fmt::format("{}{}", meta_entry(bytes, "cplx").starts_with('\0') ? 'c' : 'r', type));
  if (!datatype) refuse_file(stream.name(), "GNU Radio's 64-bit integers are not supported.\nRecord floats");
  MetaHeader header{.datatype = *datatype,
                    .item_bytes = static_cast<std::uint64_t>(number("size", 1, 0x1p31)),
                    .rate_hz = number("rx_rate", 1e-9, kMaxStreamHz),
                    .segment_bytes = static_cast<std::uint64_t>(number("bytes", 0, kMaxIndex))};
  if (!meta_entry(bytes, "rx_freq").empty()) header.frequency_hz = number("rx_freq", -kMaxStreamHz, kMaxStreamHz);
  constexpr std::string_view kTupleOfTwo = "\x0c\0\0\0\2"sv;
  if (const std::string_view time = meta_entry(bytes, "rx_time"); time.starts_with(kTupleOfTwo) && time.size() > 14) {
    header.time_ns = seconds_after(seconds_after(0, meta_number(time.substr(5)).value_or(-1)),
                                   meta_number(time.substr(14)).value_or(0));
  }
  return header;
}

class GnuradioMeta final : public Container {
 public:
  GnuradioMeta(ByteStream samples, std::optional<ByteStream> detached, const StreamClaims& claims)
      : samples_(std::move(samples)), detached_(std::move(detached)), named_(read_file_name(samples_.name())) {
    waiting_ = take_meta_header(headers());
    if (!waiting_) refuse_file(headers().name(), "cut short: it ends inside its GNU Radio File Meta Sink header");
    last_ = *waiting_;
    layout_ = {.name = samples_.name(),
               .kind = "GNU Radio File Meta Sink",
               .type = last_.datatype.type,
               .is_complex = last_.datatype.is_complex,
               .sample_rate_hz = last_.rate_hz};
    if (last_.item_bytes > layout_.sample_bytes()) {
      if (!claims.forced.channels) {
        spdlog::warn("{}: taking each item of {} bytes for consecutive samples; if it holds inputs, give --channels",
                     layout_.name, last_.item_bytes);
      }
      layout_.channels = claims.forced.channels.value_or(1);
    }
    layout_.count_rows(samples_);
    stamps_.emplace(layout_, claims, StampFollower::Precision{.unit_s = kJitterS, .jitter_s = kJitterS});
  }

  std::optional<Segment> next_segment() override {
    if (!waiting_ && !headers().peek(1).empty()) {
      waiting_ = take_meta_header(headers());
      if (!waiting_) spdlog::warn("{}: cut short: it ends inside a header", headers().name());
    }
    if (!waiting_) {
      if (!samples_.peek(1).empty()) spdlog::warn("{}: ignoring samples that no header describes", layout_.name);
      return std::nullopt;
    }
    const MetaHeader header = *std::exchange(waiting_, std::nullopt);
    if (header.datatype != last_.datatype || header.rate_hz != last_.rate_hz) {
      refuse_file(layout_.name, fmt::format("its sample rate or type changes after {} samples, to {} Hz of {}.\nSplit "
                                            "the recording there",
                                            next_index_, header.rate_hz, header.datatype.name()));
    }
    Segment segment = place(header);
    segment.center_frequency_hz = header.frequency_hz ? header.frequency_hz : named_.stream.center_frequency_hz;
    next_index_ = std::min<std::int64_t>(segment.index + header.segment_bytes / layout_.row_bytes(), kMaxIndex);
    left_ = header.segment_bytes;
    // A segment's size is filled in when it ends, which a flowgraph that is killed never gets to.
    if (left_ == 0 && !samples_.peek(1).empty() && !starts_as_gnuradio_meta(headers())) {
      spdlog::warn("{}: its last segment was never closed; reading to the end", layout_.name);
      left_ = kUnknownSize;
    }
    last_ = header;
    return segment;
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::uint64_t wanted = std::min(count, left_);
    const std::uint64_t got = samples_.advance(wanted, into);
    if (got < wanted && last_.segment_bytes > 0) {
      spdlog::warn("{}: cut short: a segment lacks {} of its {} bytes", layout_.name, left_ - got, last_.segment_bytes);
      detached_.reset();
    }
    left_ -= got;
    return got;
  }

 private:
  static constexpr std::uint64_t kUnknownSize = std::numeric_limits<std::uint64_t>::max();
  static constexpr double kJitterS = 100e-6;
  /// A radio without a reference counts from when it was switched on, and the sink itself from 0.
  static constexpr std::int64_t kEarliestUtcNs = 1'000'000'000'000'000'000;

  ByteStream& headers() { return detached_ ? *detached_ : samples_; }

  /// The sink repeats the last time where another tag starts a segment, and counts on from it where one is full. So a
  /// time is news only if it is neither.
  Segment place(const MetaHeader& header) {
    if (!std::exchange(started_, true)) {
      stamps_->note(0, header.time_ns);
      return {0, header.time_ns >= kEarliestUtcNs ? header.time_ns : named_.time_ns};
    }
    if (!header.time_ns || !last_.time_ns || header.time_ns == last_.time_ns) return {next_index_};
    const std::uint64_t items = last_.segment_bytes / last_.item_bytes;
    if (std::abs((*header.time_ns - *last_.time_ns) * 1e-9 - items / last_.rate_hz) < 1e-8) return {next_index_};

    const bool is_utc = header.time_ns >= kEarliestUtcNs;
    const bool is_same_clock = is_utc == (last_.time_ns >= kEarliestUtcNs);
    const Segment segment =
        is_same_clock ? stamps_->place(next_index_, header.time_ns) : stamps_->note(next_index_, header.time_ns);
    return is_utc ? segment : Segment{segment.index};
  }

  ByteStream samples_;
  std::optional<ByteStream> detached_;
  NameFacts named_;
  std::optional<StampFollower> stamps_;
  /// The first header, until its segment is given out.
  std::optional<MetaHeader> waiting_;
  MetaHeader last_;
  bool started_ = false;
  std::int64_t next_index_ = 0;
  std::uint64_t left_ = 0;
};

}  // namespace

bool starts_as_gnuradio_meta(ByteStream& stream) {
  const std::string_view start = stream.peek(4);
  // Older versions link a dictionary with plain pairs.
  if (start != "\x09\7\2\0"sv && start != "\7\7\2\0"sv) return false;
  return !meta_entry(stream.peek(kFixedMetaHeaderBytes), "strt").empty();
}

ContainerPtr open_gnuradio_meta(ByteStream stream, const ReadOptions& options) {
  return std::make_unique<GnuradioMeta>(std::move(stream), std::nullopt, options.claims);
}

ContainerPtr open_detached_gnuradio_meta(ByteStream headers, ByteStream samples, const ReadOptions& options) {
  return std::make_unique<GnuradioMeta>(std::move(samples), std::move(headers), options.claims);
}

}  // namespace dechirp
