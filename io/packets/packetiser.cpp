#include "io/packets/packetiser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/gps_time.hpp"
#include "io/packets/value_decoder.hpp"
#include "io/packets/vdif.hpp"
#include "io/packets/vita49.hpp"
#include "signal/transpose.hpp"

namespace dechirp::packets {
namespace {

/// The most samples that fit. A slow stream's do not wait long for their packet to fill.
std::int64_t fitting_samples(const Stream& stream, std::size_t sample_bytes, std::size_t payload_bytes) {
  constexpr double kLongestPacketS = 0.01;
  constexpr double kFewestSamples = 64;
  if (sample_bytes > payload_bytes) {
    throw InputError(fmt::format("a sample has {} bytes, which do not fit a packet of {}.\nRaise --packet-bytes.",
                                 sample_bytes, payload_bytes));
  }
  const double timely = std::max(kLongestPacketS * stream.sample_rate_hz, kFewestSamples);
  const std::size_t fitting = payload_bytes / sample_bytes;
  return static_cast<std::int64_t>(std::min(static_cast<double>(fitting), timely));
}

/// A big-endian count of packets in 8 bytes, and then the samples as they are.
class RawPacketiser final : public Packetiser {
 public:
  RawPacketiser(const Stream& stream, std::size_t payload_bytes, const Send& send)
      : Packetiser(stream, fitting_samples(stream, stream.sample_bytes(), payload_bytes), Shortness::last, send) {}

 private:
  void begin(std::int64_t /*time_ns*/) override {}

  void write(std::int64_t position, Bytes samples) override {
    std::array<std::byte, PacketCounter{}.bytes> header{};
    write_number(position / packet_samples_, header, true);
    send(header, samples, ValueCoding::of(stream_.format.component, false));
  }
};

/// DIFI's packets, with context at the start, at a retune and ten times a second. After a gap comes a trailer that
/// tells of it.
class Vita49Packetiser final : public Packetiser {
 public:
  Vita49Packetiser(const Stream& stream, std::size_t payload_bytes, const Send& send)
      : Packetiser(stream, fitting_samples(stream, stream.sample_bytes(), payload_bytes), Shortness::any, send),
        coding_(ValueCoding::of(stream.format.component, true)) {
    if (stream.format.component == Component::u8) coding_.kind = ValueCoding::Kind::twos_complement;
  }

 private:
  void begin(std::int64_t time_ns) override {
    start_ns_ = time_ns;
    end_ = 0;
    context_due_ = 0;
  }

  void write(std::int64_t position, Bytes samples) override {
    constexpr double kContextIntervalS = 0.1;
    const bool is_retuned = std::exchange(stated_hz_, stream_.center_frequency_hz) != stream_.center_frequency_hz;
    if (is_retuned || static_cast<double>(position) >= context_due_) {
      send(vita49::context_packet(place_of(position, contexts_++), stream_), {}, coding_);
      context_due_ = static_cast<double>(position) + kContextIntervalS * stream_.sample_rate_hz;
    }
    std::array<std::byte, sizeof vita49::kLossTrailer> trailer{};
    write_number(vita49::kLossTrailer, trailer, true);
    const bool follows_gap = position != end_;
    send(vita49::data_prologue(place_of(position, packets_++), samples.size(), follows_gap), samples, coding_,
         trailer.size(), follows_gap ? Bytes(trailer) : Bytes());
    end_ = position + static_cast<std::int64_t>(samples.size() / stream_.sample_bytes());
  }

  [[nodiscard]] vita49::Place place_of(std::int64_t position, std::uint64_t count) const {
    const long double since_s =
        start_ns_ % kNanosecondsPerSecond / 1e9L + static_cast<long double>(position) / stream_.sample_rate_hz;
    const long double whole_s = std::floor(since_s + 0.5e-12L);
    return {count, start_ns_ / kNanosecondsPerSecond + std::llround(whole_s),
            std::llround((since_s - whole_s) * 1e12L)};
  }

  ValueCoding coding_;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ = 0;
  double context_due_ = 0;
  double stated_hz_ = 0;
  std::uint64_t packets_ = 0;
  std::uint64_t contexts_ = 0;
};

/// A thread for each input, whose frames hold any frequency channels.
class VdifPacketiser final : public Packetiser {
 public:
  VdifPacketiser(const Stream& stream, std::size_t payload_bytes, const Send& send)
      : Packetiser(stream, frame_samples(stream, payload_bytes), Shortness::none, send),
        frames_per_s_(std::llround(stream.sample_rate_hz) / packet_samples_),
        coding_{ValueCoding::Kind::offset_binary, ValueCoding::of(stream.format.component, false).bits, false},
        threads_(packet_samples_ * stream.sample_bytes()) {}

 private:
  /// A second is a whole number of frames, and a frame a multiple of 8 bytes.
  static std::int64_t frame_samples(const Stream& stream, std::size_t payload_bytes) {
    if (stream.format.component == Component::f32)
      throw InputError("VDIF holds integers, and the samples are floats.\nGive an integer --format, or use vita49.");
    if (stream.spectra && !std::has_single_bit(stream.spectra->count))
      throw InputError("VDIF holds only a power of two of frequency channels.\nUse another framing.");
    const std::size_t bytes = stream.sample_bytes() / stream.channels;
    for (std::int64_t samples = fitting_samples(stream, bytes, payload_bytes); samples > 0; --samples) {
      const double frames = stream.sample_rate_hz / static_cast<double>(samples);
      if (samples * bytes % 8 == 0 && frames == std::floor(frames) && frames <= vdif::kMostFramesPerSecond)
        return samples;
    }
    throw InputError(
        fmt::format("no VDIF frame of up to {} bytes divides a second of {} samples.\nRaise "
                    "--packet-bytes, or use another framing.",
                    payload_bytes, stream.sample_rate_hz));
  }

  void begin(std::int64_t time_ns) override {
    start_s_ = posix_to_gps_s(time_ns / kNanosecondsPerSecond);
    first_frame_ =
        (time_ns % kNanosecondsPerSecond * frames_per_s_ + kNanosecondsPerSecond / 2) / kNanosecondsPerSecond;
  }

  void write(std::int64_t position, Bytes samples) override {
    const std::size_t sample_bytes = stream_.sample_bytes();
    const std::size_t payload_bytes = samples.size() / stream_.channels;
    transpose(samples.data(), sample_bytes, packet_samples_, stream_.channels, sample_bytes / stream_.channels,
              threads_.data());
    const std::int64_t frame = first_frame_ + position / packet_samples_;
    vdif::Header header{.gps_s = start_s_ + frame / frames_per_s_,
                        .frame = static_cast<std::uint32_t>(frame % frames_per_s_),
                        .frame_bytes = vdif::kHeaderBytes + payload_bytes,
                        .channels = stream_.spectra ? stream_.spectra->count : 1,
                        .is_complex = stream_.format.is_complex,
                        .bits = coding_.bits};
    for (; header.thread < stream_.channels; ++header.thread) {
      send(vdif::write_header(header), Bytes(threads_).subspan(header.thread * payload_bytes, payload_bytes), coding_);
    }
  }

  std::int64_t frames_per_s_;
  ValueCoding coding_;
  /// [thread][time]
  std::vector<std::byte> threads_;
  std::int64_t start_s_ = 0;
  std::int64_t first_frame_ = 0;
};

}  // namespace

std::unique_ptr<Packetiser> Packetiser::make(PacketFraming framing, const Stream& stream, std::size_t payload_bytes,
                                             const Send& send) {
  if (framing == PacketFraming::vita49) return std::make_unique<Vita49Packetiser>(stream, payload_bytes, send);
  if (framing == PacketFraming::vdif) return std::make_unique<VdifPacketiser>(stream, payload_bytes, send);
  return std::make_unique<RawPacketiser>(stream, payload_bytes, send);
}

Packetiser::Packetiser(Stream stream, std::int64_t packet_samples, Shortness shortness, Send send)
    : stream_(std::move(stream)), packet_samples_(packet_samples), shortness_(shortness), send_(std::move(send)) {}

void Packetiser::add(const Block& block) {
  const std::size_t sample_bytes = stream_.sample_bytes();
  const std::int64_t index = block.index.value_or(next_index_.value_or(0));
  const bool is_retuned =
      block.center_frequency_hz.value_or(stream_.center_frequency_hz) != stream_.center_frequency_hz;
  if (index != next_index_ || is_retuned) break_stream(block, index, is_retuned);
  Bytes rest = block.samples;
  const auto samples = static_cast<std::int64_t>(rest.size() / sample_bytes);
  next_index_ = index + samples;

  // After a gap, packets that only a count places must start where they would have.
  if (shortness_ != Shortness::any) {
    const std::int64_t skipped = std::min(samples, (packet_samples_ - position_ % packet_samples_) % packet_samples_);
    position_ += skipped;
    left_out_ += skipped;
    rest = rest.subspan(skipped * sample_bytes);
  }
  while (!rest.empty()) {
    const Bytes taken = rest.first(std::min(rest.size(), packet_samples_ * sample_bytes - pending_.size()));
    pending_.insert(pending_.end(), taken.begin(), taken.end());
    rest = rest.subspan(taken.size());
    if (pending_.size() == packet_samples_ * sample_bytes) write_pending(true);
  }
}

void Packetiser::finish() { write_pending(shortness_ != Shortness::none); }

void Packetiser::break_stream(const Block& block, std::int64_t index, bool is_retuned) {
  if (is_retuned && next_index_ && shortness_ != Shortness::any) {
    throw InputError(fmt::format("the source is retuned at index {}, which only VITA 49 can tell.\nUse that.", index));
  }
  write_pending(shortness_ == Shortness::any);
  stream_.center_frequency_hz = block.center_frequency_hz.value_or(stream_.center_frequency_hz);
  if (next_index_ && index >= *next_index_) {
    position_ += index - *next_index_;
    return;
  }
  position_ = 0;
  begin(block.time_ns.value_or(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()));
}

void Packetiser::write_pending(bool may_be_short) {
  const auto samples = static_cast<std::int64_t>(pending_.size() / stream_.sample_bytes());
  if (!may_be_short) left_out_ += samples;
  if (may_be_short && samples > 0) write(position_, pending_);
  position_ += samples;
  pending_.clear();
}

void Packetiser::send(Bytes header, Bytes values, const ValueCoding& coding, std::size_t word_bytes, Bytes trailer) {
  datagram_.assign(header.begin(), header.end());
  datagram_.resize(header.size() + (values.size() + word_bytes - 1) / word_bytes * word_bytes);
  if (!values.empty())
    recode(ValueCoding::of(stream_.format.component, false), coding, values, &datagram_[header.size()]);
  datagram_.insert(datagram_.end(), trailer.begin(), trailer.end());
  send_(datagram_);
}

}  // namespace dechirp::packets
