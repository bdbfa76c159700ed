#include "io/recordings/readers/guppi_counter.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "signal/block.hpp"

namespace dechirp {
namespace {

/// The step that the header implies; 0 if it implies none.
std::int64_t stated_packet_step(const GuppiHeader& header) {
  const GuppiShape& shape = header.shape;
  const std::uint64_t step_bytes = shape.bytes_of(shape.step_samples() * shape.channels);
  const std::uint64_t packet_bytes = header.cards.whole("PKTSIZE", 0, kMaxIndex, 0);
  const bool packets_fit = packet_bytes > 0 && step_bytes % packet_bytes == 0;
  return header.cards.whole("PIPERBLK", 0, kMaxIndex, packets_fit ? step_bytes / packet_bytes : 0);
}

}  // namespace

GuppiCounter::GuppiCounter(const GuppiHeader& first, const std::vector<std::int64_t>& packets)
    : packet_(packet_of(first)), per_block_(stated_packet_step(first)) {
  std::vector<std::int64_t> steps;
  std::int64_t before = packet_;
  for (const std::int64_t packet : packets) {
    if (packet > before) steps.push_back(packet - before);
    before = packet;
  }
  if (!steps.empty()) learn(first, steps);
}

std::int64_t GuppiCounter::packet_of(const GuppiHeader& header) {
  return header.cards.whole("PKTIDX", 0, kMaxIndex, 0);
}

void GuppiCounter::learn(const GuppiHeader& header, const std::vector<std::int64_t>& steps) {
  learnt_ = true;
  const std::int64_t stated = per_block_;
  const std::int64_t least = std::ranges::min(steps);
  const std::int64_t samples = header.shape.step_samples();
  // setigen counts samples, and a file that was cut down from 8 bits keeps its old packets.
  const bool is_usual = least == samples || (header.shape.bits < 8 && least == stated * 8 / header.shape.bits);
  if (stated == 0 || least % stated != 0 || is_usual) {
    per_block_ = least;
  } else if (least == stated || !header.cards.text("PIPERBLK").empty()) {
    per_block_ = stated;
  } else if (std::ranges::count(steps, least) > 1 &&
             std::ranges::all_of(steps, [&](auto step) { return step % least == 0; })) {
    spdlog::warn("{}: PKTIDX steps by {}, where PKTSIZE implies {}; taking such blocks to be consecutive",
                 header.cards.file(), least, stated);
    per_block_ = least;
  } else if (least % samples == 0) {
    per_block_ = std::max(samples, stated);
  }
}

std::optional<long double> GuppiCounter::blocks_into_scan(const GuppiHeader& header) const {
  const std::int64_t packets = packet_of(header) - header.cards.whole("PKTSTART", 0, kMaxIndex, 0);
  if (packets == 0) return 0;
  return per_block_ > 0 ? std::optional(static_cast<long double>(packets) / per_block_) : std::nullopt;
}

std::int64_t GuppiCounter::step_to(const GuppiHeader& next) {
  const std::int64_t before = std::exchange(packet_, packet_of(next));
  const std::int64_t packets = packet_ - before;
  if (packets > 0 && !learnt_) learn(next, {packets});
  if (packets > 0 && packets % per_block_ == 0) return packets / per_block_;
  if (!std::exchange(warned_, true)) {
    spdlog::warn(
        "{}: PKTIDX goes from {} to {}, which is no whole number of blocks on; taking such blocks to be consecutive",
        next.cards.file(), before, packet_);
  }
  return 1;
}

}  // namespace dechirp
