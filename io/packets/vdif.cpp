#include "io/packets/vdif.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/gps_time.hpp"
#include "io/packets/other_ids.hpp"

namespace dechirp::packets {
namespace vdif {
namespace {

constexpr std::size_t kSequenceBytes = 8;
constexpr std::uint32_t kLastEpoch = 63;

std::uint32_t word_at(Bytes bytes, std::size_t word) { return read_number(bytes.subspan(4 * word, 4), false); }

/// Epochs are half years since 2000.
std::int64_t epoch_gps_s(std::uint32_t epoch) {
  using namespace std::chrono;
  const sys_seconds start = sys_days(year(2000 + static_cast<int>(epoch / 2)) / (epoch % 2 == 0 ? January : July) / 1);
  return posix_to_gps_s(start.time_since_epoch().count());
}

}  // namespace

std::int64_t Header::samples() const {
  if (!std::has_single_bit(bits) || bits > 16)
    throw InputError(fmt::format("its VDIF samples have {} bits, and only 1, 2, 4, 8 and 16 are read", bits));
  const std::size_t sample_bits = values_per_sample() * bits;
  if (frame_bytes <= header_bytes || 8 * (frame_bytes - header_bytes) % sample_bits != 0)
    throw InputError(
        fmt::format("its VDIF frame of {} bytes is not whole samples of {} bits", frame_bytes, sample_bits));
  return static_cast<std::int64_t>(8 * (frame_bytes - header_bytes) / sample_bits);
}

std::optional<Header> read_header(Bytes bytes) {
  if (bytes.size() < kLegacyHeaderBytes) return std::nullopt;
  const std::array words{word_at(bytes, 0), word_at(bytes, 1), word_at(bytes, 2), word_at(bytes, 3)};
  Header header{.is_invalid = has_bit(words[0], 31),
                .gps_s = epoch_gps_s(bit_field(words[1], 29, 24)) + bit_field(words[0], 29, 0),
                .frame = bit_field(words[1], 23, 0),
                .thread = bit_field(words[3], 25, 16),
                .header_bytes = has_bit(words[0], 30) ? kLegacyHeaderBytes : kHeaderBytes,
                .frame_bytes = std::size_t{8} * bit_field(words[2], 23, 0),
                .channels = 1U << bit_field(words[2], 28, 24),
                .is_complex = has_bit(words[3], 31),
                .bits = bit_field(words[3], 30, 26) + 1};
  if (bytes.size() < header.header_bytes) return std::nullopt;
  const std::uint32_t extended = header.header_bytes == kHeaderBytes ? word_at(bytes, 4) : 0;
  const std::uint32_t version = bit_field(extended, 31, 24);
  const double bandwidth_hz = bit_field(extended, 22, 0) * (has_bit(extended, 23) ? 1e6 : 1e3);
  if ((version == 1 || version == 3) && bandwidth_hz > 0)
    header.sample_rate_hz = bandwidth_hz * (header.is_complex ? 1 : 2);
  return header;
}

Bytes frame_in(Bytes datagram, std::size_t& skipped) {
  for (const std::size_t skip : {skipped, kSequenceBytes - skipped}) {
    if (datagram.size() < skip + kLegacyHeaderBytes) continue;
    const Bytes frame = datagram.subspan(skip);
    if (std::size_t{8} * bit_field(word_at(frame, 2), 23, 0) != frame.size()) continue;
    skipped = skip;
    return frame;
  }
  return {};
}

std::array<std::byte, kHeaderBytes> write_header(const Header& header) {
  std::uint32_t epoch = kLastEpoch;
  while (epoch > 0 && epoch_gps_s(epoch) > header.gps_s) --epoch;
  const std::array<std::uint64_t, 4> words{
      bit_field(header.gps_s - epoch_gps_s(epoch), 29, 0), epoch << 24U | header.frame,
      static_cast<std::uint64_t>(std::countr_zero(header.channels)) << 24U | header.frame_bytes / 8,
      (header.is_complex ? 1U << 31U : 0) | (header.bits - 1) << 26U | header.thread << 16U};
  std::array<std::byte, kHeaderBytes> bytes{};
  for (std::size_t i = 0; i < words.size(); ++i) write_number(words.at(i), std::span(bytes).subspan(4 * i, 4), false);
  return bytes;
}

}  // namespace vdif

namespace {

constexpr std::size_t kMostNamedThreads = 16;

/// Mark 5 and Mark 6 recorders write this word in place of data that they lack, at times from the middle of a frame on.
bool ends_in_fill(Bytes payload) {
  constexpr std::uint64_t kFill = 0x11223344'11223344;
  return payload.size() >= sizeof kFill && read_number(payload.last(sizeof kFill), false) == kFill;
}

/// A sample is [thread][the frame's channel], which the stream may call inputs or frequency channels.
class VdifParser final : public Parser {
 public:
  VdifParser(const Stream& stream, const PacketSettings& settings)
      : stream_(stream), values_(values_per_sample(stream)), threads_(settings.thread_ids) {}

  [[nodiscard]] Counting counting() const override { return {}; }

  Verdict parse(const Datagram& datagram, Packet& packet, Mode mode) override {
    const Bytes frame = vdif::frame_in(datagram.bytes, skipped_);
    const std::optional<vdif::Header> header = vdif::read_header(frame);
    if (!header) {
      throw InputError(
          fmt::format("its {} bytes do not start with a VDIF header of that length", datagram.bytes.size()));
    }
    // Its other fields may be anything. The frames after it show the gap.
    if (header->is_invalid || ends_in_fill(frame.subspan(header->header_bytes))) return Verdict::invalid;
    packet.part = threads_.empty() ? header->thread : std::ranges::find(threads_, header->thread) - threads_.begin();
    if (!threads_.empty() && packet.part == threads_.size()) return pass_over(header->thread, datagram.received);
    has_wanted_thread_ = true;
    check_stated_kind(stream_, header->is_complex);
    if (header->sample_rate_hz) check_stated_rate(stream_, *header->sample_rate_hz);
    packet.parts = threads_needed(*header);
    if (packet.part >= packet.parts) return ignore(header->thread, packet.parts);
    packet.payload = frame.subspan(header->header_bytes);
    packet.coding = {ValueCoding::Kind::offset_binary, header->bits, false};
    place(*header, packet);
    if (mode == Mode::take) count_frames(*header, packet.mark.samples);
    return Verdict::data;
  }

 private:
  [[nodiscard]] std::uint32_t threads_needed(const vdif::Header& header) const {
    const std::size_t threads = threads_.empty() ? values_ / header.values_per_sample() : threads_.size();
    if (threads * header.values_per_sample() != values_ || threads > kMaxVdifThreads) {
      throw InputError(
          fmt::format("it has {} channel(s), but {} times that must be channels{}, which is {}", header.channels,
                      threads_.empty() ? "threads" : fmt::format("the {} thread_ids", threads),
                      stream_.spectra ? " times spectra.count" : "", stream_.sample_bytes() / stream_.format.bytes()));
    }
    if (threads * header.frame_bytes > kMaxFrameBytes)
      throw InputError(fmt::format("{} frame(s) of {} bytes are over the limit of 8 MiB", threads, header.frame_bytes));
    return threads;
  }

  Verdict pass_over(std::uint32_t thread, Clock::time_point now) {
    if (has_wanted_thread_ || !others_.add(thread, now)) return Verdict::ignored;
    spdlog::warn("thread_ids is [{}], but the VDIF threads that arrive are {}; change thread_ids",
                 fmt::join(threads_, ", "), fmt::join(others_.ids(), ", "));
    return Verdict::ignored;
  }

  Verdict ignore(std::uint32_t thread, std::uint32_t threads) {
    if (!std::exchange(warned_, true)) {
      spdlog::warn("taking the first {} VDIF thread(s) from 0, and ignoring thread {}; the key thread_ids chooses",
                   threads, thread);
    }
    return Verdict::ignored;
  }

  void place(const vdif::Header& header, Packet& packet) const {
    const std::int64_t samples = header.samples();
    const double frame_s = static_cast<double>(samples) / stream_.sample_rate_hz;
    const double frames_per_s = std::ceil(stream_.sample_rate_hz / static_cast<double>(samples));
    if (header.frame >= frames_per_s || frames_per_s > vdif::kMostFramesPerSecond) {
      throw InputError(
          fmt::format("it is frame {} of its second, and has {} samples, which a rate of {} cannot explain; "
                      "check sample_rate_hz",
                      header.frame, samples, stream_.sample_rate_hz));
    }
    packet.mark = {.count = header.gps_s * static_cast<std::uint64_t>(frames_per_s) + header.frame, .samples = samples};
    packet.time_ns = gps_to_posix_s(header.gps_s) * kNanosecondsPerSecond + std::llround(header.frame * frame_s * 1e9);
  }

  /// A rate that is too high shows as a gap at the end of every second. So does a sender that pauses there, which is
  /// why its packets are still taken.
  void count_frames(const vdif::Header& header, std::int64_t samples) {
    if (header.gps_s == second_) frames_ = std::max(frames_, header.frame + 1);
    // One second back is a frame that was overtaken.
    if (header.gps_s == second_ || header.gps_s == second_ - 1) return;
    const std::uint32_t frames = header.gps_s == second_ + 1 ? frames_ : 0;
    second_ = header.gps_s;
    frames_ = header.frame + 1;
    const bool is_steady = std::exchange(frames_before_, frames) == frames && frames > 0;
    const double rate_hz = static_cast<double>(frames) * static_cast<double>(samples);
    if (!is_steady || rate_hz >= stream_.sample_rate_hz || std::exchange(warned_of_rate_, true)) return;
    spdlog::warn(
        "each second of VDIF ends after {0} frames of {1} samples, so the rest of it counts as lost; sample_rate_hz is "
        "{2}, and should probably be {3}",
        frames, samples, stream_.sample_rate_hz, rate_hz);
  }

  Stream stream_;
  std::size_t values_;
  std::vector<std::uint32_t> threads_;
  std::size_t skipped_ = 0;
  bool has_wanted_thread_ = false;
  OtherIds others_{kMostNamedThreads};
  bool warned_ = false;
  /// The latest second, and how many frames it and the one before have had.
  std::int64_t second_ = 0;
  std::uint32_t frames_ = 0;
  std::uint32_t frames_before_ = 0;
  bool warned_of_rate_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_vdif_parser(const Stream& stream, const PacketSettings& settings) {
  return std::make_unique<VdifParser>(stream, settings);
}

}  // namespace dechirp::packets
