#pragma once

#include <cstdint>
#include <string>

namespace dechirp {

/// Counts malformed messages, and logs only so many that a broken sender cannot flood the log.
class Rejections {
 public:
  void add(const std::string& why);
  /// Call about once a second: it owns up to what went unlogged, and allows one more line.
  void tick();
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  static constexpr int kBurst = 10;

  std::uint64_t count_ = 0;
  std::uint64_t unlogged_ = 0;
  int lines_allowed_ = kBurst;
  std::string last_logged_;
  std::string last_unlogged_;
};

}  // namespace dechirp
