#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/packets/reorder_window.hpp"

namespace dechirp::packets {

/// Parses datagrams into a ReorderWindow, and keeps a second sender's out of it. One stream may come from several
/// addresses, so the packets of a new address wait until they show what it is:
///
///   they fill places that the stream's senders pass over   it is one more of those senders
///   the stream has other samples for their places          it is a rival, and is refused
///   the stream's senders fall silent                       it takes over
class SenderGate {
 public:
  class Output : public ReorderWindow::Output {
   public:
    virtual void on_refused(const std::string& cause) = 0;
  };

  SenderGate(Parser& parser, ReorderWindow& window, double sample_rate_hz, PacketCounts& counts, Output& output);

  /// Copies the datagram only if it must wait.
  void add(const Datagram& datagram);
  void tick(Clock::time_point now);
  /// Takes the stream's senders to be silent.
  void flush();
  [[nodiscard]] bool holds() const { return !waiting_.empty(); }
  /// Of the datagram that was last passed on or rejected.
  [[nodiscard]] const UdpAddress& sender() const { return sender_; }

 private:
  enum class Standing : std::uint8_t { stranger, member, rival };

  struct Held {
    std::vector<std::byte> bytes{};
    /// These two point into `bytes`. Context has no packet.
    Datagram datagram{};
    std::optional<Packet> packet{};
    std::uint64_t serial = 0;
  };
  struct Peer {
    Standing standing = Standing::stranger;
    Clock::time_point heard{};
    bool was_member = false;
    std::vector<Held> held{};
    /// So many of them show nothing either way.
    std::size_t examined = 0;
    bool holds_data = false;
    /// The stream has gone on since the first of them came.
    bool is_overtaken = false;
  };
  struct AddressOrder {
    bool operator()(const UdpAddress& a, const UdpAddress& b) const {
      return a.port != b.port ? a.port < b.port : a.host.bytes < b.host.bytes;
    }
  };

  [[nodiscard]] bool is_member(const UdpAddress& sender) const;
  [[nodiscard]] bool is_long(Clock::duration wait) const;
  [[nodiscard]] bool is_silent(Clock::time_point now) const { return is_long(now - heard_); }
  std::optional<Parser::Verdict> read(const Datagram& datagram, Packet& packet, Parser::Mode mode);
  std::optional<Packet> read_data(const Datagram& datagram);
  void take(const Datagram& datagram);
  bool lead(const UdpAddress& sender);
  void hold(const Datagram& datagram, const std::optional<Packet>& packet);

  void judge_waiting(const Datagram& datagram);
  ReorderWindow::Claim examine(Peer& peer, const Packet* witness);
  void stop_waiting_for(Peer& peer);
  std::vector<Held> take_held(Peer& peer);
  void admit(Peer& peer, Standing standing);
  void refuse(Peer& peer);
  void change_over();

  Parser& parser_;
  ReorderWindow& window_;
  double sample_rate_hz_;
  Counting counting_;
  PacketCounts& counts_;
  Output& output_;
  UdpAddress sender_;

  /// The stream's first sender, which prevails over the other members. While there is none, nothing waits.
  std::optional<UdpAddress> leader_;
  /// All but the leader.
  std::map<UdpAddress, Peer, AddressOrder> peers_;
  bool has_members_ = false;
  /// When the stream's latest packet came, and its length.
  Clock::time_point heard_;
  std::int64_t heard_samples_ = 0;

  /// The peers that hold datagrams, earliest first.
  std::vector<Peer*> waiting_;
  std::size_t held_bytes_ = 0;
  std::uint64_t serial_ = 0;
};

}  // namespace dechirp::packets
