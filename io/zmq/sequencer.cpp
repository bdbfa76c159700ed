#include "io/zmq/sequencer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace dechirp {
namespace {

/// How far a message may be out of place among those of its connection.
constexpr std::size_t kReorderDepth = 64;
/// How long a missing message is waited for. A lone sender that has gone on by `kGoneOn` gets the shorter time, so
/// that a real gap delays the results little.
constexpr double kReorderS = 0.25;
constexpr double kShortReorderS = 0.02;
constexpr std::size_t kGoneOn = 16;
/// A sender that keeps its connection has gone once it has been silent for this long.
constexpr double kSenderSilenceS = 0.5;
/// An ended sender's queue is read without pauses, so one that has been waited for this long in all is live.
constexpr double kRivalryS = 1;
constexpr double kForgetPeerS = 2;
/// Room for a message of the next sender for each that an ended one can have left in ZeroMQ and the kernel.
constexpr std::size_t kHoldBytes = 128 << 20;
constexpr std::size_t kHoldMessages = 8;
constexpr std::size_t kMessageOverheadBytes = 1024;
constexpr std::size_t kMostTurns = 32;

}  // namespace

/// What was held arrives in a burst, which must not be taken for an overload.
Sequencer::Sequencer(const InputSettings& input)
    : rate_hz_(input.sample_rate_hz),
      patience_s_(input.on_overload == InputSettings::Overload::drop ? std::min(kReorderS, input.buffer_s / 4)
                                                                     : kReorderS) {}

void Sequencer::tick(Clock::time_point now) {
  if (last_tick_) clock_s_ += std::chrono::duration<double>(now - *last_tick_).count();
  last_tick_ = now;
}

bool Sequencer::is_over(std::size_t bytes, std::size_t messages) const {
  return held_bytes_ > bytes && held_ > messages;
}

bool Sequencer::wants_more() const { return !is_over(kHoldBytes, kHoldMessages) || turns_left_.has_value(); }

void Sequencer::note_dry() {
  read_s_ = clock_s_;
  if (turns_left_) turns_left_ = 0;
}

void Sequencer::add(InputMessage message) {
  read_s_ = clock_s_;
  Connection& connection = connection_of(message.peer);
  connection.heard_s = clock_s_;
  if (&connection == sender_) turns_left_.reset();
  if (turns_left_ > 0U) --*turns_left_;

  std::optional<std::int64_t>& index = message.contents.block.index;
  if (!connection.held.empty()) {
    const Held& before = connection.held.back();
    if (!index && before.index() && !before.ends_stream()) index = before.end();
  } else if (held_ > 0 && sender_ != nullptr &&
             (&connection == sender_ || (index == position_ && !connection.is_rival))) {
    judge_rivals(connection);
  }
  std::size_t bytes = kMessageOverheadBytes;
  for (const zmq::message_t& part : message.parts) bytes += part.size();
  connection.held.push_back({std::move(message), bytes, clock_s_});
  held_bytes_ += bytes;
  ++held_;
}

Sequencer::Connection& Sequencer::connection_of(const std::shared_ptr<const Peer>& peer) {
  if (sender_ != nullptr && sender_->peer == peer) return *sender_;
  connections_.remove_if([&](const Connection& each) {
    return &each != sender_ && each.held.empty() && clock_s_ > each.heard_s + kForgetPeerS;
  });
  const auto found = std::ranges::find(connections_, peer, &Connection::peer);
  return found != connections_.end() ? *found : connections_.emplace_back(Connection{peer});
}

bool Sequencer::can_mingle(const Held& held) const {
  return !held.index() && (!indexed_ || held.message.contents.samples == 0);
}

/// `sender` has just been heard.
void Sequencer::judge_rivals(Connection& sender) {
  const bool is_full = is_over(kHoldBytes, kHoldMessages);
  for (Connection& other : connections_) {
    if (other.held.empty() || &other == sender_) continue;
    if (!other.is_rival) {
      const Held& first = other.held.front();
      if ((!is_full && clock_s_ < first.since_s + kRivalryS) || sender.peer->has_left()) continue;
      if (can_mingle(first)) {
        if (!std::exchange(other.is_mingled, true) && first.message.contents.samples > 0) {
          spdlog::warn("input: {} and {} both send without an index, so their samples are mingled in one stream",
                       sender.peer->name, other.peer->name);
        }
        sender.is_mingled = true;
        continue;
      }
      other.is_rival = true;
    }
    const std::string why = fmt::format(
        "it does not continue the stream that {} is sending; stop one of the two senders", sender.peer->name);
    while (!other.held.empty()) refused_.push_back(refuse(other, why));
  }
}

std::optional<InputMessage> Sequencer::next() {
  if (!refused_.empty()) {
    InputMessage message = std::move(refused_.front());
    refused_.pop_front();
    return message;
  }
  if (held_ == 0) return std::nullopt;
  if (sender_ == nullptr) return begin_stream();
  if (auto message = follow_stream()) return message;
  if (!sender_->held.empty() || !sender_has_gone()) return std::nullopt;
  sender_ = &longest_waiting();
  turns_left_.reset();
  // A rival's indices have nothing to do with the old sender's.
  if (std::exchange(sender_->is_rival, false)) return pass({sender_}, true);
  return follow_stream();
}

/// A stream that does not start at 0 may have had its first messages swapped.
std::optional<InputMessage> Sequencer::begin_stream() {
  Connection& oldest = longest_waiting();
  const Held& first = oldest.held.front();
  Choice choice{&oldest};
  if (first.first() == 0 || first.ends_stream()) return pass(choice);
  if (oldest.held.size() > 1 && oldest.held[1].index() && oldest.held[1].end() == first.first() &&
      !oldest.held[1].ends_stream()) {
    choice.place = 1;
  }
  for (Connection& other : connections_) {
    if (!other.held.empty() && other.held.front().index() && other.held.front().first() < choice.held().first())
      choice = {&other};
  }
  const bool is_due = hurried_ || choice.held().first() == 0 || is_over(kHoldBytes, 1) ||
                      read_s_ > first.since_s + std::min(kShortReorderS, patience_s_);
  return is_due ? std::optional(pass(choice)) : std::nullopt;
}

std::optional<InputMessage> Sequencer::follow_stream() {
  if (!sender_->held.empty()) {
    const Held& first = sender_->held.front();
    if (!indexed_ || first.index().value_or(position_) == position_) return pass({sender_});
    if (first.overtaken >= kReorderDepth) {
      return refuse(*sender_, fmt::format("its index, {}, is far ahead of the stream, which goes on from {}",
                                          first.first(), position_));
    }
  }
  const std::optional<Choice> ahead = earliest_ahead();
  if (ahead && ahead->held().first() == position_) return pass(*ahead);
  for (Connection& other : connections_) {
    if (other.is_mingled && !other.held.empty() && can_mingle(other.held.front())) return pass({&other});
  }
  if (sender_->held.empty()) return std::nullopt;

  if (sender_->held.front().first() < position_) {
    const StepBack step = judge_step_back(*sender_);
    if (step == StepBack::repeat) return refuse_repeat(*sender_);
    if (step == StepBack::unclear && !has_waited(*sender_)) return std::nullopt;
    left_at_ = position_;
    since_step_back_ = 0;
    return pass({sender_});
  }
  // What is missing may be behind another connection's repeat.
  for (Connection& other : connections_) {
    const bool is_behind = !other.is_rival && !other.held.empty() && other.held.front().first() < position_;
    if (is_behind && judge_step_back(other) == StepBack::repeat) return refuse_repeat(other);
  }
  if (!ahead || !has_waited(*sender_)) return std::nullopt;
  // After a few repeats in a row, which passed for a restart, the stream goes on where it was. Nothing is missing.
  return pass(*ahead, ahead->held().index() == left_at_ && since_step_back_ <= kReorderDepth);
}

/// The message with the lowest index that is not behind the stream; the sender's own if there are two.
std::optional<Sequencer::Choice> Sequencer::earliest_ahead() {
  std::optional<Choice> best;
  const auto look_in = [&](Connection& connection) {
    for (std::size_t place = 0; place < std::min(connection.held.size(), kReorderDepth); ++place) {
      const Held& held = connection.held[place];
      // Those after a step back may belong to another epoch, as do those after an end unless they fit exactly.
      if (!held.index() || held.first() < position_) return;
      const bool is_after_end = place > 0 && connection.held[place - 1].ends_stream();
      if (is_after_end && held.first() != position_) return;
      if (!best || held.first() < best->held().first()) best = {&connection, place};
    }
  };
  if (!indexed_) return best;
  look_in(*sender_);
  for (Connection& other : connections_) {
    if (&other != sender_ && !other.is_rival) look_in(other);
  }
  return best;
}

/// Of the connection's first message.
Sequencer::StepBack Sequencer::judge_step_back(const Connection& connection) const {
  for (std::size_t place = 0; place < std::min(connection.held.size(), kReorderDepth); ++place) {
    const Held& held = connection.held[place];
    if (held.first() == position_) return StepBack::repeat;
    if (held.first() == 0 || (place > 0 && held.first() == connection.held[place - 1].end())) return StepBack::restart;
    if (held.first() > position_) return StepBack::repeat;
    if (held.ends_stream()) return StepBack::restart;
  }
  return StepBack::unclear;
}

/// A paced sender's next message takes as long to come as it lasts.
double Sequencer::allowance_s(std::int64_t samples) const {
  return std::min(1.5 * static_cast<double>(samples) / rate_hz_, 1.5);
}

bool Sequencer::has_waited(const Connection& connection) const {
  if (hurried_ || is_over(kHoldBytes, 1)) return true;
  const Held& first = connection.held.front();
  const double waited_s = read_s_ - first.since_s;
  if (waited_s > patience_s_ + allowance_s(first.message.contents.samples)) return true;
  const auto may_have_it = [&](const Connection& other) {
    return &other != &connection && !other.is_rival && clock_s_ < other.heard_s + kForgetPeerS;
  };
  return connection.held.size() > kGoneOn && waited_s > std::min(kShortReorderS, patience_s_) &&
         std::ranges::none_of(connections_, may_have_it);
}

/// ZeroMQ takes its connections in turn, so a few messages of others show that the sender has none left.
bool Sequencer::sender_has_gone() {
  if (hurried_ || is_over(4 * kHoldBytes, 2 * kHoldMessages)) return true;
  if (!turns_left_ &&
      (clock_s_ > sender_->heard_s + kSenderSilenceS + allowance_s(last_samples_) || sender_->peer->has_left())) {
    turns_left_ = std::min(2 * connections_.size(), kMostTurns);
  }
  return turns_left_ == 0U;
}

/// Some message must be held.
Sequencer::Connection& Sequencer::longest_waiting() {
  return *std::ranges::min_element(connections_, {}, [](const Connection& each) {
    return each.held.empty() ? Clock::time_point::max() : each.held.front().message.received;
  });
}

InputMessage Sequencer::remove(Choice choice) {
  std::deque<Held>& held = choice.connection->held;
  InputMessage message = std::move(choice.held().message);
  held_bytes_ -= choice.held().bytes;
  --held_;
  for (std::size_t place = 0; place < choice.place; ++place) ++held[place].overtaken;
  held.erase(held.begin() + static_cast<std::ptrdiff_t>(choice.place));
  return message;
}

InputMessage Sequencer::pass(Choice choice, bool restarts) {
  InputMessage message = remove(choice);
  Block& block = message.contents.block;
  block.restarts = restarts;
  sender_ = choice.connection;
  last_samples_ = message.contents.samples;
  position_ = std::min(block.index.value_or(position_) + last_samples_, kMaxIndex);
  indexed_ = block.index || (indexed_ && !restarts);
  ++since_step_back_;
  turns_left_.reset();
  // The pipeline may now keep the input waiting.
  last_tick_.reset();
  if (block.end) {
    sender_ = nullptr;
    position_ = 0;
    indexed_ = false;
    left_at_.reset();
    for (Connection& each : connections_) each.is_rival = each.is_mingled = false;
  }
  return message;
}

/// Its first message, whose samples are freed at once.
InputMessage Sequencer::refuse(Connection& connection, std::string why) {
  const InputMessage message = remove({&connection});
  return {.peer = message.peer, .received = message.received, .refusal = std::move(why)};
}

InputMessage Sequencer::refuse_repeat(Connection& connection) {
  return refuse(connection,
                fmt::format("it is a repeat, or came too late: its index is {}, and the stream goes on from {}",
                            connection.held.front().first(), position_));
}

}  // namespace dechirp
