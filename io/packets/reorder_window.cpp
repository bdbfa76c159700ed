#include "io/packets/reorder_window.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace dechirp::packets {
namespace {

using Seconds = std::chrono::duration<double>;

/// For a missing packet, beyond a frame's own duration.
constexpr double kLongestWaitS = 0.1;
constexpr std::size_t kMostHeldBytes = 4 * kMaxFrameBytes;
constexpr std::int64_t kLeastReach = 64;
constexpr std::size_t kRemembered = 8192;
/// A longer leap is a clock being set, and starts a stream.
constexpr double kLongestGapS = 3600;
/// A shorter one is believed of a single packet, if nothing follows it.
constexpr double kLongestLoneGapS = 10;
/// So many repeats from the very start are a recording that is played again.
constexpr std::size_t kReplayPackets = 32;
constexpr std::size_t kDiscardsForWarning = 16;
constexpr std::uint64_t kLeastLateForWarning = 100;
/// Keeps sums of steps from overflowing.
constexpr std::int64_t kLastNumber = std::int64_t{1} << 60;

/// Tells a repeat from another packet with the same count, at the cost of three words.
std::uint64_t fingerprint(const Packet& packet) {
  constexpr std::uint64_t kOddMixer = 0x9e3779b97f4a7c15;
  const Bytes payload = packet.payload;
  const std::size_t bytes = std::min(payload.size(), sizeof(std::uint64_t));
  std::uint64_t print = payload.size() + (std::uint64_t{packet.part} << 32U);
  for (const std::size_t at : {std::size_t{0}, (payload.size() - bytes) / 2, payload.size() - bytes}) {
    std::uint64_t word = 0;
    std::memcpy(&word, &payload[at], bytes);
    print = (print ^ word ^ print >> 32U) * kOddMixer;
  }
  return print;
}

}  // namespace

ReorderWindow::ReorderWindow(Counting counting, double sample_rate_hz, std::uint32_t frames, PacketCounts& counts,
                             Output& output)
    : spacing_(counting, sample_rate_hz),
      sample_rate_hz_(sample_rate_hz),
      window_(frames),
      reach_(std::max(2 * window_, kLeastReach)),
      counts_(counts),
      output_(output),
      arrivals_(kRemembered) {}

void ReorderWindow::add(const Packet& packet, Clock::time_point now) {
  now_ = now;
  if (packet.starts_stream || newest_number_ > kLastNumber) restart();
  rescue_glitch(packet.mark);
  const std::int64_t number = newest_ ? number_of(packet) : 0;
  const Fit fit = newest_ ? fit_of(packet, number) : Fit::fits;
  const bool may_be_replay = fit == Fit::repeats && next_ && (number <= first_number_ || run_.length > 0);
  if (fit == Fit::fits) {
    settle_aside(0);
    run_ = {};
    place(packet, number);
  } else if (fit == Fit::late) {
    count_late();
  } else if (fit == Fit::repeats && !may_be_replay) {
    ++counts_.repeated;
  } else {
    set_aside(packet, number, fit);
  }
  release(false);
}

void ReorderWindow::tick(Clock::time_point now) {
  now_ = now;
  if (Seconds(now - run_.since).count() > kLongestWaitS) settle_aside(kLongestLoneGapS);
  release(false);
}

void ReorderWindow::flush() {
  settle_aside(kLongestLoneGapS);
  release(true);
}

void ReorderWindow::reject_start(const std::string& cause) {
  if (next_ || !holds()) return;
  for (std::size_t left = held_.size(); left > 0; --left) output_.on_malformed(cause);
  held_.clear();
  held_bytes_ = 0;
  restart();
}

bool ReorderWindow::fits(const Packet& packet) { return newest_ && fit_of(packet, number_of(packet)) == Fit::fits; }

ReorderWindow::Claim ReorderWindow::claim_of(const Packet& packet, const Packet* witness) {
  if (!newest_) return Claim::ahead;
  const std::int64_t number = number_of(packet);
  const Fit fit = fit_of(packet, number);
  if (fit == Fit::repeats) return Claim::shares;
  if (fit == Fit::conflicts || fit == Fit::far_behind) return Claim::contradicts;
  if (fit == Fit::late || (!next_ && !held_.empty() && number < held_.begin()->first)) return Claim::behind;
  const std::int64_t witnessed = witness != nullptr ? number_of(*witness) : newest_number_;
  if (witness != nullptr && number == witnessed && packet.part == witness->part)
    return fingerprint(packet) == fingerprint(*witness) ? Claim::shares : Claim::contradicts;
  return number <= std::max(witnessed, newest_number_) ? Claim::shares : Claim::ahead;
}

ReorderWindow::Arrival& ReorderWindow::arrival(std::int64_t number, const Packet& packet) {
  return arrivals_[(static_cast<std::uint64_t>(number) * packet.parts + packet.part) % kRemembered];
}

std::int64_t ReorderWindow::number_of(const Packet& packet) {
  const std::int64_t number = newest_number_ + spacing_.step(*newest_, packet.mark);
  const Arrival& seen = arrival(number, packet);
  const bool is_taken = seen.number == number && seen.fingerprint != fingerprint(packet);
  return is_taken ? number + spacing_.ambiguity(*newest_, packet.mark) : number;
}

ReorderWindow::Fit ReorderWindow::fit_of(const Packet& packet, std::int64_t number) {
  const std::int64_t step = number - newest_number_;
  // Either just 16 were lost, or its stamp is wrong.
  const bool only_stamp_leaps = step > 1 && packet.mark.clock && spacing_.counted_step(*newest_, packet.mark) == 1;
  if (step > reach_ || only_stamp_leaps) return Fit::far_ahead;
  if (const Arrival& seen = arrival(number, packet); seen.number == number)
    return seen.fingerprint == fingerprint(packet) ? Fit::repeats : Fit::conflicts;
  if (number >= next_.value_or(newest_number_ - reach_)) return Fit::fits;
  const bool is_remembered = -step < static_cast<std::int64_t>(kRemembered / packet.parts);
  return next_ && is_remembered && number >= first_number_ - reach_ ? Fit::late : Fit::far_behind;
}

double ReorderWindow::seconds_to(std::int64_t number) const {
  return static_cast<double>(number - newest_number_) * static_cast<double>(newest_->samples) / sample_rate_hz_;
}

void ReorderWindow::set_aside(const Packet& packet, std::int64_t number, Fit fit) {
  const std::int64_t step = spacing_.step(run_.last, packet.mark);
  const bool is_same = step == 0 && fingerprint(packet) == run_.fingerprint;
  const bool is_alike = aside_.empty() || (aside_.back().fit == Fit::repeats) == (fit == Fit::repeats);
  if (run_.length == 0 || std::abs(step) > reach_ || is_same || !is_alike) {
    settle_aside(0);
    run_ = {};
    if (fit == Fit::repeats && number > first_number_) {
      ++counts_.repeated;
      return;
    }
  }
  run_ = {packet.mark, fingerprint(packet), run_.length + 1, now_};
  Aside& aside = aside_.emplace_back(Aside{packet, {packet.payload.begin(), packet.payload.end()}, number, fit});
  aside.packet.payload = aside.payload;
  const bool is_large = aside_.size() * packet.payload.size() > kMostHeldBytes;
  if (run_.length >= (fit == Fit::repeats && !is_large ? kReplayPackets : 2)) follow_run();
}

void ReorderWindow::follow_run() {
  const std::vector<Aside> run = std::exchange(aside_, {});
  run_ = {};
  const Aside& first = run.front();
  const bool is_gap = first.fit == Fit::far_ahead && seconds_to(first.number) <= kLongestGapS &&
                      first.number - newest_number_ < Spacing::kFarthest / 2;
  if (!is_gap) restart();
  place(first.packet, is_gap ? first.number : 0);
  for (const Aside& other : std::span(run).subspan(1)) add(other.packet, now_);
}

/// The run has come to nothing so far. Only what lies a little ahead is still placed.
void ReorderWindow::settle_aside(double longest_leap_s) {
  for (const Aside& aside : std::exchange(aside_, {})) {
    const bool is_near = aside.number - newest_number_ <= reach_ || seconds_to(aside.number) <= longest_leap_s;
    if (aside.fit == Fit::far_behind) {
      count_late();
    } else if (aside.fit != Fit::far_ahead) {
      ++counts_.repeated;
    } else if (is_near) {
      place(aside.packet, aside.number);
    } else {
      output_.on_malformed(fmt::format("a packet lay {:.3g} s ahead of the stream, and the next did not follow it",
                                       seconds_to(aside.number)));
    }
  }
}

/// If the counts run on through the packet set aside, and the next stamp does not bear its own out, it was only stamped
/// wrongly.
void ReorderWindow::rescue_glitch(const Mark& next) {
  if (aside_.size() != 1 || aside_.front().fit == Fit::repeats) return;
  Packet& packet = aside_.front().packet;
  const bool counts_on =
      spacing_.counted_step(*newest_, packet.mark) == 1 && spacing_.counted_step(packet.mark, next) == 1;
  if (!packet.mark.clock || !counts_on || spacing_.leap_lasts(*newest_, packet.mark, next)) return;
  packet.mark.clock.reset();
  packet.time_ns.reset();
  place(packet, newest_number_ + 1);
  aside_.clear();
  run_ = {};
}

/// No network makes most packets late. A field that is wrongly taken for their counter does.
void ReorderWindow::count_late() {
  if (++counts_.late < std::max(kLeastLateForWarning, counts_.received / 2) || std::exchange(warned_of_late_, true))
    return;
  spdlog::warn(
      "most packets come after their turn, and are left out; check the keys framing, counter and reorder_packets");
}

void ReorderWindow::restart() {
  flush();
  run_ = {};
  newest_ = delivered_ = std::nullopt;
  newest_number_ = 0;
  next_.reset();
  std::ranges::fill(arrivals_, Arrival{});
}

void ReorderWindow::place(const Packet& packet, std::int64_t number) {
  if (next_ && number < *next_) return count_late();
  arrival(number, packet) = {number, fingerprint(packet)};
  if (newest_ && number < newest_number_) ++counts_.reordered;
  if (!newest_ || number > newest_number_) {
    if (newest_) spacing_.learn(*newest_, packet.mark);
    newest_ = packet.mark;
    newest_number_ = number;
  }
  if (number == next_ && packet.parts == 1 && !held_.contains(number) && !is_doubtful(packet, number)) {
    deliver({&packet, 1}, number, nullptr);
  } else {
    hold(packet, number);
  }
}

void ReorderWindow::hold(const Packet& packet, std::int64_t number) {
  Frame& frame = held_[number];
  if (frame.parts.empty()) {
    frame = {packet.mark, now_, std::vector<Packet>(packet.parts), std::vector<std::vector<std::byte>>(packet.parts)};
    frame.bytes = packet.parts * (packet.payload.size() + sizeof packet);
    held_bytes_ += frame.bytes;
  }
  if (packet.parts != frame.parts.size() || (packet.parts > 1 && packet.mark.samples != frame.mark.samples)) {
    output_.on_malformed("its frame differs in shape from that of another thread");
  } else if (std::vector<std::byte>& payload = frame.payloads[packet.part]; !payload.empty()) {
    ++counts_.repeated;
  } else {
    payload.assign(packet.payload.begin(), packet.payload.end());
    frame.parts[packet.part] = packet;
    frame.parts[packet.part].payload = payload;
    ++frame.present;
  }
}

void ReorderWindow::release(bool everything) {
  while (!held_.empty()) {
    const auto& [number, frame] = *held_.begin();
    const auto after = held_.find(number + 1);
    const Mark* const successor = after != held_.end() ? &after->second.mark : nullptr;
    const bool is_whole = frame.present == frame.parts.size();
    const bool is_ready = is_whole && number == next_ && (successor != nullptr || !is_doubtful(frame.parts[0], number));
    const double waited_s = Seconds(now_ - frame.since).count();
    const bool is_overdue = newest_number_ - number >= std::max<std::int64_t>(window_, is_whole ? 0 : 1) ||
                            waited_s > kLongestWaitS + static_cast<double>(frame.mark.samples) / sample_rate_hz_ ||
                            held_bytes_ > kMostHeldBytes;
    if (!is_ready && !is_overdue && !everything) return;
    if (is_whole) {
      deliver(frame.parts, number, successor);
    } else {
      discard(frame, number);
    }
    held_bytes_ -= frame.bytes;
    held_.erase(held_.begin());
  }
}

/// Whether only the next stamp can tell if samples are missing before this one.
bool ReorderWindow::is_doubtful(const Packet& packet, std::int64_t number) const {
  return delivered_ && !packet.follows_loss &&
         spacing_.stamp_jumps(*delivered_, packet.mark, number - delivered_number_ - 1);
}

void ReorderWindow::deliver(std::span<const Packet> parts, std::int64_t number, const Mark* successor) {
  const Packet& packet = parts.front();
  std::int64_t lost = (number - next_.value_or(number)) * std::ssize(parts);
  std::optional<std::int64_t> gap;
  Mark mark = packet.mark;
  if (delivered_) {
    const std::int64_t missing = number - delivered_number_ - 1;
    gap = spacing_.counted_gap(*delivered_, packet.mark, missing);
    // A sender that overflows loses any number of samples, and no count.
    const bool jump_lasts = successor != nullptr ? spacing_.stamps_agree(packet.mark, *successor) : missing > 0;
    const bool jumps = is_doubtful(packet, number);
    if (jumps && !jump_lasts) mark.clock.reset();
    if (packet.follows_loss || (jumps && jump_lasts)) {
      const std::int64_t usual = std::max(delivered_->samples, packet.mark.samples);
      gap = spacing_.stamped_gap(*delivered_, packet.mark).value_or(*gap);
      lost = std::max<std::int64_t>((*gap + usual / 2) / usual, packet.follows_loss ? 1 : 0);
    }
  }
  counts_.lost += lost;
  if (!next_) first_number_ = number;
  next_ = number + 1;
  delivered_ = mark;
  delivered_number_ = number;
  discarded_in_a_row_ = 0;
  output_.on_frame(parts, gap);
}

void ReorderWindow::discard(const Frame& frame, std::int64_t number) {
  counts_.lost += (number + 1 - next_.value_or(number)) * frame.parts.size() - frame.present;
  if (!next_) first_number_ = number;
  next_ = number + 1;
  if (++discarded_in_a_row_ != kDiscardsForWarning) return;
  spdlog::warn(
      "only {} of {} VDIF threads arrive in time, so no frame is whole; check the keys channels and thread_ids, and "
      "that no thread lags by over reorder_packets or 0.1 s",
      frame.present, frame.parts.size());
}

}  // namespace dechirp::packets
