#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/packet.hpp"
#include "io/packets/spacing.hpp"

namespace dechirp::packets {
namespace {

/// So many packets in a row that are alike make a pattern.
constexpr std::size_t kTellingPackets = 8;

/// Warns if the first packets' samples start with a counter, and so with more header than the settings say.
class StrayCounterCheck {
 public:
  void add(Bytes payload, std::size_t header_bytes) {
    if (packets_ == kPackets) return;
    for (std::size_t at = 0; at < kBytes; ++at) {
      const std::uint8_t value = at < payload.size() ? std::to_integer<std::uint8_t>(payload[at]) : 0;
      if (value == static_cast<std::uint8_t>(last_.at(at) + 1)) ++rises_.at(at);
      last_.at(at) = value;
    }
    if (++packets_ < kPackets) return;
    const auto counts = [](std::size_t rises) { return 4 * rises > 3 * kPackets; };
    // In a test pattern, such as a ramp, many bytes count.
    if (const auto counters = std::ranges::count_if(rises_, counts); counters == 0 || counters > 2) return;
    spdlog::warn(
        "byte {} of the packets, counted from 0, rises by 1 with each, so a header is being read as samples; "
        "header_bytes is {}: raise it, and describe the counter with the key counter",
        header_bytes + (std::ranges::find_if(rises_, counts) - rises_.begin()), header_bytes);
  }

 private:
  static constexpr std::size_t kPackets = 32;
  static constexpr std::size_t kBytes = 64;

  std::size_t packets_ = 0;
  std::array<std::uint8_t, kBytes> last_{};
  std::array<std::size_t, kBytes> rises_{};
};

/// Warns, once, of a counter of packets that does not behave as one.
class PacketCounterCheck {
 public:
  void add(const Mark& last, const Mark& mark, std::int64_t step, std::size_t counter_bytes) {
    const std::string_view mistake = mistake_in(last, mark, step, counter_bytes);
    repeats_ = mistake == mistake_ ? repeats_ + 1 : 1;
    mistake_ = mistake;
    if (!mistake.empty() && repeats_ == kTellingPackets && !std::exchange(warned_, true))
      spdlog::warn("the counter {}", mistake);
  }

 private:
  static std::string_view mistake_in(const Mark& last, const Mark& mark, std::int64_t step, std::size_t counter_bytes) {
    if (step == 1) return {};
    if (step == 0) return "stands still; check counter.offset and counter.bytes";
    if (step == last.samples)
      return R"(rises by each packet's samples, which looks like loss; set counter.counts = "samples")";
    const auto swapped = [&](const Mark& one) { return __builtin_bswap64(one.count) >> (64 - 8 * counter_bytes); };
    return swapped(mark) == swapped(last) + 1 ? "rises by 1 only in the other byte order; change counter.byte_order"
                                              : "";
  }

  std::string_view mistake_;
  std::size_t repeats_ = 0;
  bool warned_ = false;
};

/// Warns, once, of a packet of an odd length, which shifts the later indices if it lacks samples.
class OddLengthCheck {
 public:
  void add(const Mark& last, const Mark& mark) {
    if (mark.samples == last.samples) {
      ++equal_lengths_;
    } else if (std::exchange(equal_lengths_, 0) >= kTellingPackets) {
      usual_samples_ = last.samples;
    } else if (std::exchange(usual_samples_, 0) == mark.samples && !std::exchange(warned_, true)) {
      spdlog::warn(
          "packet {} has {} samples, and those around it {}. A counter of packets cannot tell if it lacks some, "
          "so it is taken as it is",
          last.count, last.samples, mark.samples);
    }
  }

 private:
  std::size_t equal_lengths_ = 0;
  /// Of the run of equal packets that ended last.
  std::int64_t usual_samples_ = 0;
  bool warned_ = false;
};

/// A header of a fixed size, perhaps with a counter in it, and then samples in the stream's format.
class RawParser final : public Parser {
 public:
  RawParser(const Stream& stream, const PacketSettings& settings)
      : sample_bytes_(stream.sample_bytes()),
        header_bytes_(settings.header_bytes),
        counter_(settings.counter),
        coding_(ValueCoding::of(stream.format.component, settings.big_endian.value_or(false))) {}

  [[nodiscard]] Counting counting() const override {
    if (!counter_) return {.is_stated = false};
    return {8 * counter_->bytes, counter_->counts == PacketCounter::Unit::samples};
  }

  Verdict parse(const Datagram& datagram, Packet& packet, Mode mode) override {
    arrivals_ += datagram.dropped_before;
    const Bytes bytes = datagram.bytes;
    if (bytes.size() <= header_bytes_ || (bytes.size() - header_bytes_) % sample_bytes_ != 0) {
      throw InputError(fmt::format("its {} bytes are not a header of {} and whole samples of {}", bytes.size(),
                                   header_bytes_, sample_bytes_));
    }
    packet.payload = bytes.subspan(header_bytes_);
    packet.coding = coding_;
    packet.mark.samples = static_cast<std::int64_t>(packet.payload.size() / sample_bytes_);
    packet.mark.count =
        counter_ ? read_number(bytes.subspan(counter_->offset, counter_->bytes), counter_->big_endian) : arrivals_++;
    if (mode == Mode::peek) return Verdict::data;
    counter_ ? check_unit(packet.mark) : check_sender(datagram.sender);
    stray_counter_.add(packet.payload, header_bytes_);
    return Verdict::data;
  }

 private:
  void check_unit(const Mark& mark) {
    const std::optional<Mark> last = std::exchange(last_, mark);
    if (!last) return;
    const std::int64_t step = Spacing(counting(), 1).counted_step(*last, mark);
    if (counter_->counts == PacketCounter::Unit::packets) {
      counter_check_.add(*last, mark, step, counter_->bytes);
      return length_check_.add(*last, mark);
    }
    // Packets cannot overlap.
    if (step == 0 || step >= last->samples || step <= -mark.samples) return;
    throw CountError(fmt::format(
        R"(its counter moved by {} over {} samples, so it does not count them; set counter.counts = "packets")", step,
        last->samples));
  }

  void check_sender(const UdpAddress& sender) {
    if (sender == sender_) return;
    const UdpAddress other = std::exchange(sender_, sender);
    if (std::exchange(sender_before_, other) != sender || std::exchange(warned_, true)) return;
    spdlog::warn(
        "packets come from {} and {} by turns, and are taken as they come; without the key counter, two senders "
        "cannot be told from one stream",
        sender.text(), other.text());
  }

  std::size_t sample_bytes_;
  std::size_t header_bytes_;
  std::optional<PacketCounter> counter_;
  ValueCoding coding_;
  /// Stands in for a counter, so that at least what the kernel drops is a gap.
  std::uint64_t arrivals_ = 0;

  StrayCounterCheck stray_counter_;
  PacketCounterCheck counter_check_;
  OddLengthCheck length_check_;
  std::optional<Mark> last_;
  UdpAddress sender_;
  UdpAddress sender_before_;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_raw_parser(const Stream& stream, const PacketSettings& settings) {
  return std::make_unique<RawParser>(stream, settings);
}

}  // namespace dechirp::packets
