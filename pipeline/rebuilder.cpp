#include "pipeline/rebuilder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace dechirp {
namespace {

/// A slow compiler cannot be told from a hung device, so a build is hurried only while samples are being lost to it.
constexpr double kLongestBuildS = 120;
constexpr double kLongestReplacementS = 15;
constexpr double kLongestRetryWaitS = 300;
/// A device that has worked for this long, and for as long as it was last waited for, starts with a clean record.
constexpr double kProvenAfterS = 10;
/// Each may hold a back end's memory for good.
constexpr std::size_t kMostStuckThreads = 3;
constexpr std::chrono::milliseconds kPartingWait{300};

Rebuilder::Clock::duration to_clock(double seconds) {
  return std::chrono::duration_cast<Rebuilder::Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Rebuilder::~Rebuilder() {
  cancel();
  const Clock::time_point deadline = Clock::now() + kPartingWait;
  for (const auto& work : left_) work.wait_until(deadline);
}

void Rebuilder::start(Purpose purpose, BuildOrder order) {
  cancel();
  purpose_ = purpose;
  order_ = std::move(order);
  order_.device_failed_at = device_failed_at_;
  deadline_ = Clock::now() + to_clock(longest_build_s());
  build_ = order_.workers->run([order = order_] { return start_backend(order); });
}

double Rebuilder::longest_build_s() const {
  if (!order_.tries_device()) return kLongestBuildS;
  return order_.settings->compute.build_timeout_s.value_or(purpose_ == Purpose::replacement ? kLongestReplacementS
                                                                                            : kLongestBuildS);
}

void Rebuilder::cancel() {
  if (!build_.valid()) return;
  leave(order_.workers->run([build = std::move(build_)]() mutable {
    const std::future<Compute> last_owner = std::move(build);
    last_owner.wait();
  }));
}

bool Rebuilder::wait(std::chrono::microseconds patience) {
  if (!build_.valid()) return false;
  if (is_ready(build_, patience)) return true;
  if (is_overdue() && order_.tries_device() && order_.settings->compute.failover) {
    if (purpose_ == Purpose::retry) {
      cancel();
      device_failed(order_.settings->compute);
    } else {
      order_.device_failure = fmt::format("it was not ready after {:.3g} s", longest_build_s());
      spdlog::warn("searching on the CPU, because the device failed: {}", order_.device_failure);
      start(purpose_, order_);
    }
  }
  return false;
}

Compute Rebuilder::take() { return std::exchange(build_, {}).get(); }

void Rebuilder::retire(std::unique_ptr<Backend> backend) {
  if (backend) leave(order_.workers->discard(std::move(backend)));
}

void Rebuilder::leave(std::future<void> work) {
  std::erase_if(left_, [](const auto& earlier) { return is_ready(earlier); });
  left_.push_back(std::move(work));
}

double Rebuilder::device_failed(const ComputeSettings& settings) {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point now = Clock::now();
  const auto started = std::exchange(device_started_, std::nullopt);
  if (started && Seconds(now - *started).count() > std::max(kProvenAfterS, retry_wait_s_)) retry_wait_s_ = 0;
  retry_wait_s_ = std::max(settings.retry_s, std::min(2 * retry_wait_s_, kLongestRetryWaitS));
  device_failed_at_ = now;
  next_retry_ = now + to_clock(retry_wait_s_);
  return retry_wait_s_;
}

bool Rebuilder::is_retry_due() const {
  return Clock::now() >= next_retry_ &&
         static_cast<std::size_t>(std::ranges::count_if(left_, [](const auto& work) { return !is_ready(work); })) <
             kMostStuckThreads;
}

}  // namespace dechirp
