#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/tables/sockets.hpp"
#include "daemon/rationed_log.hpp"
#include "signal/event.hpp"
#include "signal/status.hpp"

namespace dechirp {

inline bool is_reload_outcome(const Event& event) {
  return event.kind == Event::Kind::reload || event.kind == Event::Kind::reload_failed;
}

/// What stands before a line about the stream.
inline std::string log_prefix(const InputSettings& input) {
  return input.listed ? "stream \"" + input.name + "\": " : "";
}

/// Logs and counts events and rejected messages. Each kind has its own ration, so a flood of one hides no other.
class EventLog {
 public:
  explicit EventLog(std::string prefix);

  void add(const Event& event);
  void add_rejection(const std::string& sender, const std::string& why);
  /// Call about once a second.
  void tick();
  /// Owns up to what went unlogged.
  void flush();

  [[nodiscard]] std::uint64_t count(Event::Kind kind) const;
  [[nodiscard]] std::uint64_t rejections() const { return rejections_.count(); }
  [[nodiscard]] const std::optional<Rejection>& last_rejection() const { return last_rejection_; }

 private:
  std::string prefix_;
  /// By kind.
  std::vector<RationedLog> events_;
  RationedLog rejections_{RationedLog::Level::warning};
  std::optional<Rejection> last_rejection_;
};

}  // namespace dechirp
