#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>

#include "signal/status.hpp"

namespace dechirp::http {

/// The service sends two a second.
inline constexpr std::chrono::seconds kMaxStatusAge{5};

struct TimedStatus {
  Status status;
  std::chrono::steady_clock::time_point at;
};

struct Health {
  bool good = false;
  /// A word, and for ill health a colon and the cause.
  std::string_view text;
};

inline Health judge_health(const std::optional<TimedStatus>& last, std::chrono::steady_clock::time_point now) {
  if (!last) return {false, "starting: the searches are not ready yet"};
  if (now - last->at > kMaxStatusAge) return {false, "unresponsive: the service's loop has stopped reporting"};
  const auto has_failed = [](const Status& stream) { return !stream.error.empty(); };
  if (std::ranges::any_of(last->status.streams, has_failed)) return {false, "failed: a stream has stopped"};
  if (!last->status.healthy) return {false, "stuck: samples are waiting and the searches make no progress"};
  return {true, "ok"};
}

}  // namespace dechirp::http
