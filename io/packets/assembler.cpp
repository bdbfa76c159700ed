#include "io/packets/assembler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "dechirp/error.hpp"
#include "pipeline/page_pool.hpp"
#include "signal/transpose.hpp"

namespace dechirp::packets {
namespace {

/// So many samples end on a byte at any depth, so a frame may be cut after them.
constexpr std::int64_t kSamplesInStep = 8;
constexpr std::size_t kMostSampleBytes = 1 << 20;
/// VITA 49 rounds frequencies, which is no retune.
constexpr double kFrequencyRoundingHz = 1e-3;

std::unique_ptr<Parser> make_parser(const Stream& stream, const PacketSettings& settings) {
  if (stream.sample_bytes() > kMostSampleBytes) {
    throw InputError(fmt::format("a sample has {} bytes, and the limit for packets is 1 MiB.", stream.sample_bytes()));
  }
  if (settings.framing == PacketFraming::vita49) return make_vita49_parser(stream, settings);
  return settings.framing == PacketFraming::vdif ? make_vdif_parser(stream, settings)
                                                 : make_raw_parser(stream, settings);
}

}  // namespace

Assembler::Assembler(const Stream& stream, const PacketSettings& settings, Listener listener)
    : stream_(stream),
      listener_(std::move(listener)),
      parser_(make_parser(stream, settings)),
      window_(parser_->counting(), stream.sample_rate_hz, settings.reorder_packets, counts_, *this),
      gate_(*parser_, window_, stream.sample_rate_hz, counts_, *this),
      decoder_(stream.format.component),
      pages_(std::make_shared<PagePool>(kSamplesInStep * stream.sample_bytes())),
      page_(pages_->lend()),
      center_frequency_hz_(stream.center_frequency_hz) {}

void Assembler::add(const Datagram& datagram) {
  ++counts_.received;
  gate_.add(datagram);
}

void Assembler::tick(Clock::time_point now) {
  gate_.tick(now);
  window_.tick(now);
}

void Assembler::flush() {
  gate_.flush();
  window_.flush();
}

void Assembler::on_refused(const std::string& cause) {
  ++counts_.refused;
  listener_.on_rejected(cause);
}

void Assembler::on_malformed(const std::string& cause) {
  ++counts_.malformed;
  listener_.on_rejected(cause);
}

void Assembler::cut_block() {
  if (block_.samples.empty()) return;
  if (center_is_stated_) block_.center_frequency_hz = center_frequency_hz_;
  block_.owner = page_;
  listener_.on_block(std::exchange(block_, {}));
}

void Assembler::on_frame(std::span<const Packet> parts, std::optional<std::int64_t> gap) {
  const Packet& packet = parts.front();
  if (gap > kMaxIndex / 2 - index_) gap.reset();
  if (gap != 0) {
    cut_block();
    index_ += gap.value_or(0);
    time_due_ = 0;
  }
  if (!gap) context_serial_ = 0;
  const bool is_retuned = retunes(packet);
  if (std::exchange(coding_, packet.coding) != packet.coding || is_retuned || !gap) {
    cut_block();
    if (gap > 0) listener_.on_block({.index = index_});
    index_ = 0;
    time_due_ = 0;
    block_.restarts = true;
  }
  follow_time(packet);

  const std::size_t sample_bytes = stream_.sample_bytes();
  for (std::int64_t done = 0; done < packet.mark.samples;) {
    const auto room = static_cast<std::int64_t>((pages_->page_bytes() - page_used_) / sample_bytes);
    const std::int64_t samples = std::min(packet.mark.samples - done, room - room % kSamplesInStep);
    if (samples == 0) {
      cut_block();
      page_ = pages_->lend();
      page_used_ = 0;
      continue;
    }
    std::byte* const out = page_.get() + page_used_;
    decode(parts, done, samples, out);
    if (block_.samples.empty()) block_.index = index_;
    block_.samples = {out - block_.samples.size(), out + samples * sample_bytes};
    page_used_ += samples * sample_bytes;
    index_ += samples;
    done += samples;
  }
}

/// Cuts the block before it adopts another frequency.
bool Assembler::retunes(const Packet& packet) {
  if (!packet.center_frequency_hz || packet.context_serial < context_serial_) return false;
  context_serial_ = packet.context_serial;
  const bool differs = std::abs(*packet.center_frequency_hz - center_frequency_hz_) > kFrequencyRoundingHz;
  if (differs) {
    cut_block();
    center_frequency_hz_ = *packet.center_frequency_hz;
  }
  center_is_stated_ = true;
  return differs;
}

/// Counting samples tells the time better than a stamp that jitters, so one is passed on only after a gap, and once a
/// second. Which one depends on the packets alone.
void Assembler::follow_time(const Packet& packet) {
  const bool stands_still = std::exchange(last_time_ns_, packet.time_ns) == packet.time_ns && index_ > 0;
  if (!packet.time_ns || stands_still || static_cast<double>(index_) < time_due_) return;
  cut_block();
  block_.time_ns = packet.time_ns;
  time_due_ = static_cast<double>(index_) + stream_.sample_rate_hz;
}

void Assembler::decode(std::span<const Packet> parts, std::int64_t first, std::int64_t samples, std::byte* out) {
  const std::size_t values = values_per_sample(stream_) / parts.size();
  const std::size_t share_bytes = stream_.sample_bytes() / parts.size();
  const std::size_t part_bytes = samples * share_bytes;
  if (parts.size() > 1) scratch_.resize(std::max(scratch_.size(), parts.size() * part_bytes));
  std::byte* into = parts.size() > 1 ? scratch_.data() : out;
  for (const Packet& part : parts) {
    decoder_.decode(part.coding, part.payload.subspan(first * values * part.coding.bits / 8), samples * values, into);
    if (part.mirrored) negate(stream_.format.component, {into, part_bytes}, 1, 2);
    into += part_bytes;
  }
  if (parts.size() > 1) transpose(scratch_.data(), part_bytes, parts.size(), samples, share_bytes, out);
}

}  // namespace dechirp::packets
