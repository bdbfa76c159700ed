#include "io/packets/sender_gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp::packets {
namespace {

/// Beyond a packet's own duration: of a sender's silence, and of a stranger's wait while the stream goes on.
constexpr double kPatienceS = 0.5;
constexpr std::size_t kMostWaitingBytes = 4 * kMaxFrameBytes;
constexpr std::size_t kMostWaitingPeers = 64;
constexpr std::size_t kMostPeers = 1024;

}  // namespace

SenderGate::SenderGate(Parser& parser, ReorderWindow& window, double sample_rate_hz, PacketCounts& counts,
                       Output& output)
    : parser_(parser),
      window_(window),
      sample_rate_hz_(sample_rate_hz),
      counting_(parser.counting()),
      counts_(counts),
      output_(output) {}

void SenderGate::add(const Datagram& datagram) {
  tick(datagram.heard);
  if (leader_ && counting_.is_stated && !is_member(datagram.sender)) {
    if (!is_silent(datagram.heard)) {
      Packet packet;
      const std::optional<Parser::Verdict> verdict = read(datagram, packet, Parser::Mode::peek);
      if (verdict) hold(datagram, verdict == Parser::Verdict::data ? std::optional(packet) : std::nullopt);
      return;
    }
    leader_.reset();
  }
  if (holds()) judge_waiting(datagram);
  take(datagram);
}

void SenderGate::tick(Clock::time_point now) {
  while (holds() && is_silent(now)) change_over();
}

void SenderGate::flush() {
  while (holds()) change_over();
}

bool SenderGate::is_member(const UdpAddress& sender) const {
  if (sender == leader_) return true;
  const auto entry = peers_.find(sender);
  return entry != peers_.end() && entry->second.standing == Standing::member;
}

bool SenderGate::is_long(Clock::duration wait) const {
  return std::chrono::duration<double>(wait).count() >
         kPatienceS + static_cast<double>(heard_samples_) / sample_rate_hz_;
}

/// Returns data or context. Any other datagram has been counted.
std::optional<Parser::Verdict> SenderGate::read(const Datagram& datagram, Packet& packet, Parser::Mode mode) {
  sender_ = datagram.sender;
  try {
    const Parser::Verdict verdict = parser_.parse(datagram, packet, mode);
    if (verdict == Parser::Verdict::data || verdict == Parser::Verdict::context) return verdict;
    ++(verdict == Parser::Verdict::invalid ? counts_.invalid : counts_.ignored);
  } catch (const CountError& error) {
    window_.reject_start(error.what());
    output_.on_malformed(error.what());
  } catch (const InputError& error) {
    output_.on_malformed(error.what());
  }
  return std::nullopt;
}

/// Any other datagram has had its effect, and been counted.
std::optional<Packet> SenderGate::read_data(const Datagram& datagram) {
  Packet packet;
  const std::optional<Parser::Verdict> verdict = read(datagram, packet, Parser::Mode::take);
  if (verdict == Parser::Verdict::context) ++counts_.context;
  return verdict == Parser::Verdict::data ? std::optional(packet) : std::nullopt;
}

void SenderGate::take(const Datagram& datagram) {
  std::optional<Packet> data = read_data(datagram);
  if (!data) return;
  Packet& packet = *data;
  // A short count alone cannot tell how much was missed between two senders.
  if (!leader_) packet.starts_stream |= lead(datagram.sender) || (counting_.is_short() && !packet.mark.clock);
  if (has_members_ && !packet.starts_stream && window_.claim_of(packet, nullptr) == ReorderWindow::Claim::contradicts) {
    // The members are not one stream after all, or it has begun again. All but the leader must show it anew.
    for (auto& [address, peer] : peers_) {
      if (peer.standing == Standing::member) peer.standing = Standing::stranger;
    }
    has_members_ = false;
    if (datagram.sender != leader_) return hold(datagram, packet);
  }
  heard_ = datagram.heard;
  heard_samples_ = packet.mark.samples;
  window_.add(packet, datagram.received);
}

/// Returns whether it was a rival, whose samples must not continue the epoch.
bool SenderGate::lead(const UdpAddress& sender) {
  const bool was_rival = peers_[sender].standing == Standing::rival;
  peers_.clear();
  has_members_ = false;
  leader_ = sender;
  return was_rival;
}

void SenderGate::hold(const Datagram& datagram, const std::optional<Packet>& packet) {
  if (peers_.size() >= kMostPeers) std::erase_if(peers_, [](const auto& entry) { return entry.second.held.empty(); });
  Peer& peer = peers_[datagram.sender];
  // A rival that has paused may have been set right.
  if (is_long(datagram.heard - std::exchange(peer.heard, datagram.heard))) peer.standing = Standing::stranger;
  if (peer.held.empty()) waiting_.push_back(&peer);
  Held& held =
      peer.held.emplace_back(Held{{datagram.bytes.begin(), datagram.bytes.end()}, datagram, packet, ++serial_});
  held.datagram.bytes = held.bytes;
  if (held.packet) {
    const auto header_bytes = static_cast<std::size_t>(held.packet->payload.data() - datagram.bytes.data());
    held.packet->payload = held.datagram.bytes.subspan(header_bytes, held.packet->payload.size());
    peer.holds_data = true;
  }
  held_bytes_ += held.bytes.size() + sizeof held;

  if (peer.standing == Standing::stranger && examine(peer, nullptr) == ReorderWindow::Claim::shares) {
    admit(peer, Standing::member);
  } else if (Peer& earliest = *waiting_.front(); held_bytes_ > kMostWaitingBytes) {
    earliest.is_overtaken ? stop_waiting_for(earliest) : change_over();
  } else if (waiting_.size() > kMostWaitingPeers) {
    // Some senders change their port with every packet.
    earliest.is_overtaken ? stop_waiting_for(earliest) : admit(earliest, Standing::member);
  }
}

/// By a member's datagram, before that is taken.
void SenderGate::judge_waiting(const Datagram& datagram) {
  Packet witness;
  try {
    if (parser_.parse(datagram, witness, Parser::Mode::peek) != Parser::Verdict::data) return;
  } catch (const InputError&) {
    // Context that waits may be what explains it.
    witness = {};
  }
  const bool goes_on = !witness.payload.empty() && window_.fits(witness);
  for (Peer* const peer : std::vector(waiting_)) {
    using Claim = ReorderWindow::Claim;
    const Claim claim = goes_on ? examine(*peer, &witness) : Claim::ahead;
    peer->is_overtaken = true;
    if (peer->standing == Standing::rival || claim == Claim::contradicts) {
      refuse(*peer);
    } else if (claim == Claim::shares) {
      admit(*peer, Standing::member);
    } else if (!peer->holds_data || is_long(datagram.heard - peer->held.front().datagram.heard)) {
      stop_waiting_for(*peer);
    }
  }
}

ReorderWindow::Claim SenderGate::examine(Peer& peer, const Packet* witness) {
  for (; peer.examined < peer.held.size(); ++peer.examined) {
    const std::optional<Packet>& packet = peer.held[peer.examined].packet;
    if (!packet) continue;
    const ReorderWindow::Claim claim = window_.claim_of(*packet, witness);
    if (claim != ReorderWindow::Claim::behind) return claim;
  }
  return ReorderWindow::Claim::behind;
}

/// Context alone is believed, and packets that are only late can do no harm.
void SenderGate::stop_waiting_for(Peer& peer) {
  if (peer.holds_data && peer.examined < peer.held.size()) return refuse(peer);
  admit(peer, Standing::stranger);
}

std::vector<SenderGate::Held> SenderGate::take_held(Peer& peer) {
  std::erase(waiting_, &peer);
  for (const Held& held : peer.held) held_bytes_ -= held.bytes.size() + sizeof held;
  return std::exchange(peer, {peer.standing, peer.heard, peer.was_member}).held;
}

void SenderGate::admit(Peer& peer, Standing standing) {
  peer.standing = standing;
  peer.was_member |= standing == Standing::member;
  has_members_ |= standing == Standing::member;
  for (const Held& held : take_held(peer)) {
    const std::optional<Packet> packet = read_data(held.datagram);
    if (!packet) continue;
    if (standing == Standing::member) heard_ = std::max(heard_, held.datagram.heard);
    window_.add(*packet, held.datagram.received);
  }
}

void SenderGate::refuse(Peer& peer) {
  peer.standing = Standing::rival;
  sender_ = peer.held.front().datagram.sender;
  const std::string cause = fmt::format(
      "{} is a second sender, whose packets conflict with those of {}{}; stop one, or give each a port of its own",
      sender_.text(), leader_.value().text(),
      peer.was_member ? ", and some may have been taken in place of lost ones" : "");
  for (std::size_t left = take_held(peer).size(); left > 0; --left) output_.on_refused(cause);
}

/// The first that waits with data leads, and the rest are judged against it.
void SenderGate::change_over() {
  std::vector<Held> all;
  while (holds()) std::ranges::move(take_held(*waiting_.back()), std::back_inserter(all));
  std::ranges::sort(all, {}, &Held::serial);
  leader_.reset();
  for (const Held& held : all) add(held.datagram);
}

}  // namespace dechirp::packets
