#include "cli/rejection_watch.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <chrono>
#include <memory>
#include <utility>

#include "dechirp/error.hpp"
#include "io/zmq/control.hpp"
#include "io/zmq/control_directory.hpp"
#include "io/zmq/native.hpp"
#include "io/zmq/subscriber.hpp"
#include "io/zmq/topics.hpp"

namespace dechirp {
namespace {

using WatchClock = std::chrono::steady_clock;

/// A status is published twice in this time.
constexpr std::chrono::milliseconds kStatusPatience{1000};
/// Each answer takes the service's thread a moment, so the pauses grow.
constexpr std::chrono::milliseconds kFirstStatusPause{2};

/// Null if the service does not answer.
nlohmann::json ask_for_status(const std::filesystem::path& socket) {
  try {
    const std::string reply = exchange_control_lines(socket, to_line(ControlRequest{}), kStatusPatience);
    return nlohmann::json::parse(parse_control_reply(reply).status);
  } catch (const std::exception&) {
    return {};
  }
}

/// So that they can be pasted.
std::string with_lines_apart(const std::string& cause) {
  const std::size_t lead = cause.find(kLinesToMatch);
  if (lead == std::string::npos) return cause;
  return fmt::format("{}.\nTo take this stream, start the service with these lines:\n[input]\n{}",
                     cause.substr(0, lead),
                     boost::replace_all_copy(cause.substr(lead + kLinesToMatch.size()), "; ", "\n"));
}

/// A host has many names. Mistaking the service is harmless, since its rejections would name other senders.
bool may_be_same_endpoint(const std::string& ours, const std::string& theirs) {
  const auto place = [](const std::string& endpoint) { return endpoint.substr(endpoint.find_last_of(":/") + 1); };
  return ours.starts_with("ipc://") ? ours == theirs || (place(ours) == place(theirs) && !theirs.starts_with("ipc:///"))
                                    : place(ours) == place(theirs);
}

/// The part of a status that concerns the stream at that endpoint, if it has one.
std::optional<nlohmann::json> stream_at(const std::string& endpoint, const nlohmann::json& status) {
  if (!status.contains("streams")) return std::nullopt;
  for (const nlohmann::json& stream : status.at("streams")) {
    if (stream.is_object() && may_be_same_endpoint(endpoint, stream.value("endpoint", ""))) return stream;
  }
  return std::nullopt;
}

}  // namespace

RejectionWatch::RejectionWatch(const Sender& sender, const SenderOptions& destination)
    : sender_(sender),
      read_(destination.status_endpoint.empty() ? find_local_service(destination) : subscribe(destination)) {
  const std::optional<Tally> first = read_ ? read_() : std::nullopt;
  if (!first && !destination.status_endpoint.empty()) {
    spdlog::warn("no status comes from {}, so rejections will go unnoticed", destination.status_endpoint);
  }
  if (!first) {
    read_ = {};
    return;
  }
  first_ = *first;
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_reading(stop); });
}

std::optional<RejectionWatch::Tally> RejectionWatch::tally_of(const nlohmann::json& status) {
  try {
    const nlohmann::json last = status.value("last_rejection", nlohmann::json::object());
    return Tally{status.at("samples_received"),
                 status.at("messages_rejected"),
                 {last.value("sender", ""), last.value("cause", "")}};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

RejectionWatch::Reader RejectionWatch::subscribe(const SenderOptions& destination) {
  const auto subscriber = std::make_shared<Subscriber>(destination.status_endpoint,
                                                       std::vector{std::string(kStatusTopic)}, destination.keys);
  return [subscriber, endpoint = destination.endpoint] {
    const WatchClock::time_point deadline = WatchClock::now() + kStatusPatience;
    std::optional<Result> latest;
    while (WatchClock::now() < deadline) {
      std::optional<Result> result = subscriber->receive();
      if (!result && latest) break;
      if (result) latest = std::move(result);
    }
    return latest ? tally_of(stream_at(endpoint, latest->object).value_or(latest->object)) : std::nullopt;
  };
}

RejectionWatch::Reader RejectionWatch::find_local_service(const SenderOptions& destination) {
  for (const RunningService& service : list_running_services()) {
    if (!service.permitted) continue;
    const nlohmann::json status = ask_for_status(service.socket);
    const nlohmann::json::json_pointer input("/service/input_endpoint");
    if (stream_at(destination.endpoint, status) ||
        (status.contains(input) && may_be_same_endpoint(destination.endpoint, status.value(input, "")))) {
      return [socket = service.socket, endpoint = destination.endpoint] {
        const nlohmann::json latest = ask_for_status(socket);
        return tally_of(stream_at(endpoint, latest).value_or(latest));
      };
    }
  }
  return {};
}

void RejectionWatch::keep_reading(const std::stop_token& stop) {
  for (auto pause = kStatusPatience / 8;; pause = std::min(2 * pause, kStatusPatience)) {
    std::unique_lock lock(mutex_);
    if (never_.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
    lock.unlock();
    std::optional<Tally> tally;
    try {
      tally = read_();
    } catch (const InputError& error) {
      return spdlog::warn("rejections will go unnoticed: {}", error.what());
    }
    lock.lock();
    news_ = std::move(tally);
    has_news_ = true;
  }
}

void RejectionWatch::check() {
  if (!has_news_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  judge(news_);
}

void RejectionWatch::judge(const std::optional<Tally>& tally) {
  if (!tally) return;
  // The service has restarted.
  if (tally->received < first_.received || tally->rejected < first_.rejected) first_ = {};
  received_ = tally->received - first_.received;
  if (tally->rejected == first_.rejected || !sender_.is_known_as(tally->last.sender) || !cause_.empty()) return;
  cause_ = tally->last.cause;
  std::ranges::replace_if(
      cause_, [](unsigned char letter) { return letter < ' '; }, ' ');
  cause_ = with_lines_apart(cause_);
  if (received_ == 0) throw InputError(fmt::format("the service rejects every message: {}", cause_));
  spdlog::warn("the service rejected a message: {}", cause_);
}

void RejectionWatch::await(std::int64_t samples) {
  if (!read_) return;
  thread_ = {};
  check();
  const WatchClock::time_point deadline = WatchClock::now() + kStatusPatience;
  for (auto pause = kFirstStatusPause; cause_.empty() && std::cmp_less(received_, samples); pause += pause / 2) {
    if (WatchClock::now() + pause > deadline) return;
    std::this_thread::sleep_for(pause);
    judge(read_());
  }
}

void RejectionWatch::conclude() {
  thread_ = {};
  check();
  if (!cause_.empty()) throw std::runtime_error(fmt::format("the service rejected some of the messages: {}", cause_));
}

}  // namespace dechirp
