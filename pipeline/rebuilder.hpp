#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/backend_choice.hpp"

namespace dechirp {

/// Builds and destroys back ends in the background, one build at a time, and says when to try a failed device again.
class Rebuilder {
 public:
  using Clock = std::chrono::steady_clock;
  /// A replacement is one that the stream has to wait for: after a failure or a retune.
  enum class Purpose { first, replacement, reload, retry };

  Rebuilder() = default;
  Rebuilder(const Rebuilder&) = delete;
  Rebuilder& operator=(const Rebuilder&) = delete;
  ~Rebuilder();

  /// Gives up any build in progress.
  void start(Purpose purpose, BuildOrder order);
  void cancel();
  /// Of the build in progress.
  [[nodiscard]] std::optional<Purpose> purpose() const {
    return build_.valid() ? std::optional(purpose_) : std::nullopt;
  }
  [[nodiscard]] const BuildOrder& order() const { return order_; }
  /// Whether it has ended. One that a device holds up for too long starts again without the device, if it may.
  bool wait(std::chrono::microseconds patience);
  [[nodiscard]] bool is_overdue() const { return build_.valid() && Clock::now() > deadline_; }
  /// Its result, or what it threw.
  Compute take();

  /// Destroys a back end without waiting for its device.
  void retire(std::unique_ptr<Backend> backend);

  void device_started() { device_started_ = Clock::now(); }
  /// Returns how many seconds will pass before the next try.
  double device_failed(const ComputeSettings& settings);
  [[nodiscard]] bool is_retry_due() const;

 private:
  [[nodiscard]] double longest_build_s() const;
  void leave(std::future<void> work);

  std::future<Compute> build_;
  Purpose purpose_ = Purpose::replacement;
  BuildOrder order_;
  Clock::time_point deadline_;
  /// Builds given up and back ends being destroyed.
  std::vector<std::future<void>> left_;

  std::optional<Clock::time_point> device_started_;
  Clock::time_point device_failed_at_;
  Clock::time_point next_retry_;
  double retry_wait_s_ = 0;
};

}  // namespace dechirp
