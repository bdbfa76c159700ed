#pragma once

#include <chrono>
#include <string>

#include "signal/status.hpp"

namespace dechirp {

/// Tells systemd how the service is. Without NOTIFY_SOCKET it does nothing.
class ServiceManager {
 public:
  using Clock = std::chrono::steady_clock;

  ServiceManager();

  /// The first says that the service is ready. Only one with a healthy stream feeds the watchdog.
  void report(const Status& status, bool reload_failed);
  /// The longest that the watchdog allows between reports.
  [[nodiscard]] Clock::duration report_interval() const { return feed_interval_; }
  /// `ready` follows, whether the reload works or not.
  void reloading();
  void ready();
  void stopping();

 private:
  Clock::duration feed_interval_ = Clock::duration::max();
  Clock::time_point next_feed_ = Clock::time_point::max();
  std::string summary_;
};

/// If stderr is the journal, gives each line of the log its priority, and leaves the time to the journal.
void log_with_journal_priorities();

}  // namespace dechirp
