#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace dechirp {

/// Logs one kind of line, but only so often that a lasting fault cannot flood the log: a few at once, and then a count
/// of the rest at intervals.
class RationedLog {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Level { info, warning, error };

  explicit RationedLog(Level level) : level_(level) {}

  void add(std::string line);
  /// Call about once a second.
  void tick(Clock::time_point now);
  /// Owns up to what went unlogged.
  void flush();
  /// Forgets the lines so far, so that the next is logged.
  void renew();
  /// Logged or not.
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  static constexpr int kBurst = 10;
  static constexpr std::chrono::seconds kInterval{10};

  Level level_;
  std::uint64_t count_ = 0;
  std::uint64_t unlogged_ = 0;
  int lines_allowed_ = kBurst;
  Clock::time_point next_ration_ = Clock::now() + kInterval;
  std::string last_logged_;
  std::string last_unlogged_;
};

}  // namespace dechirp
