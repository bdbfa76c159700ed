#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "io/zmq/framing.hpp"
#include "io/zmq/peers.hpp"

namespace dechirp {

struct InputMessage {
  std::shared_ptr<const Peer> peer{};
  std::chrono::steady_clock::time_point received{};
  /// It views the parts.
  Contents contents{};
  std::vector<zmq::message_t> parts{};
  /// Why it is rejected, if it is.
  std::string refusal{};
};

/// Makes one stream of the messages of all connections. One that continues the stream passes at once. Any other is held
/// until those after it show what it is:
///
///   ahead of the stream     early, if the missing ones come; else the end of a gap
///   behind it               a repeat, if the next one continues the stream; else a restart
///   on another connection   the next sender's, if the present one ends or falls silent; else a rival's
///
/// Its patience counts only time in which the input was free to be read, so a service that is behind loses none.
class Sequencer {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Sequencer(const InputSettings& input);

  /// Call before each `next` that is not straight after `add` or `note_dry`.
  void tick(Clock::time_point now);
  /// A message that is due to be searched or rejected. Ask for these before adding more.
  std::optional<InputMessage> next();
  /// False while the socket is to be left unread, which holds up the senders.
  [[nodiscard]] bool wants_more() const;
  void add(InputMessage message);
  /// The socket had no message.
  void note_dry();
  /// From now on nothing is waited for.
  void stop_waiting() { hurried_ = true; }
  [[nodiscard]] bool holds() const { return held_ > 0 || !refused_.empty(); }

 private:
  struct Held {
    InputMessage message;
    std::size_t bytes = 0;
    double since_s = 0;
    /// How many of its connection's later messages went before it.
    std::size_t overtaken = 0;

    [[nodiscard]] const std::optional<std::int64_t>& index() const { return message.contents.block.index; }
    /// Of one with an index.
    [[nodiscard]] std::int64_t first() const { return index().value_or(0); }
    [[nodiscard]] std::int64_t end() const { return first() + message.contents.samples; }
    [[nodiscard]] bool ends_stream() const { return message.contents.block.end; }
  };
  struct Connection {
    std::shared_ptr<const Peer> peer;
    std::deque<Held> held{};
    double heard_s = 0;
    /// Rejected for as long as the present sender is heard.
    bool is_rival = false;
    /// It states no index, so its messages join the stream as they come.
    bool is_mingled = false;
  };
  struct Choice {
    Connection* connection = nullptr;
    std::size_t place = 0;

    [[nodiscard]] Held& held() const { return connection->held[place]; }
  };
  enum class StepBack { unclear, repeat, restart };

  Connection& connection_of(const std::shared_ptr<const Peer>& peer);
  void judge_rivals(Connection& sender);
  [[nodiscard]] bool can_mingle(const Held& held) const;

  std::optional<InputMessage> begin_stream();
  std::optional<InputMessage> follow_stream();
  std::optional<Choice> earliest_ahead();
  [[nodiscard]] StepBack judge_step_back(const Connection& connection) const;
  [[nodiscard]] bool has_waited(const Connection& connection) const;
  bool sender_has_gone();
  Connection& longest_waiting();
  [[nodiscard]] bool is_over(std::size_t bytes, std::size_t messages) const;
  [[nodiscard]] double allowance_s(std::int64_t samples) const;

  InputMessage remove(Choice choice);
  InputMessage pass(Choice choice, bool restarts = false);
  InputMessage refuse(Connection& connection, std::string why);
  InputMessage refuse_repeat(Connection& connection);

  double rate_hz_;
  double patience_s_;
  bool hurried_ = false;

  /// Seconds of patience so far, now and when the socket was last read.
  double clock_s_ = 0;
  double read_s_ = 0;
  std::optional<Clock::time_point> last_tick_;

  std::list<Connection> connections_;
  std::size_t held_ = 0;
  std::size_t held_bytes_ = 0;
  std::deque<InputMessage> refused_;

  /// Null between streams.
  Connection* sender_ = nullptr;
  std::int64_t position_ = 0;
  bool indexed_ = false;
  std::int64_t last_samples_ = 0;
  /// Once the sender seems to have gone: how many more messages of others must show that it has none in the socket.
  std::optional<std::size_t> turns_left_;
  /// Where the stream was before it last stepped back, and how many messages ago.
  std::optional<std::int64_t> left_at_;
  std::size_t since_step_back_ = 0;
};

}  // namespace dechirp
