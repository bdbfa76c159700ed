#include "pipeline/rebuilder.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/background.hpp"

namespace dechirp {
namespace {

constexpr std::chrono::minutes kLongestBuild{5};
constexpr double kLongestRetryWaitS = 300;
/// A device that has worked for this long, and for as long as it was last waited for, starts with a clean record.
constexpr double kProvenAfterS = 10;
/// Each may hold a back end's memory for good.
constexpr std::size_t kMostStuckThreads = 3;
constexpr std::chrono::milliseconds kPartingWait{300};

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
  deadline_ = Clock::now() + kLongestBuild;
  build_ = in_background([order = order_] { return start_backend(order); });
}

void Rebuilder::cancel() {
  if (!build_.valid()) return;
  leave(in_background([build = std::move(build_)]() mutable {
    const std::future<Compute> last_owner = std::move(build);
    last_owner.wait();
  }));
}

bool Rebuilder::wait(std::chrono::microseconds patience) {
  if (!build_.valid()) return false;
  if (is_ready(build_, patience)) return true;
  if (Clock::now() > deadline_ && order_.device_failure.empty() && order_.settings->compute.failover) {
    if (purpose_ == Purpose::retry) {
      cancel();
      device_failed(order_.settings->compute);
    } else {
      order_.device_failure = "it did not get ready in five minutes";
      start(purpose_, order_);
    }
  }
  return false;
}

Compute Rebuilder::take() { return std::exchange(build_, {}).get(); }

void Rebuilder::retire(std::unique_ptr<Backend> backend) {
  if (backend) leave(discard(std::move(backend)));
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
  next_retry_ = now + std::chrono::duration_cast<Clock::duration>(Seconds(retry_wait_s_));
  return retry_wait_s_;
}

bool Rebuilder::is_retry_due() const {
  return Clock::now() >= next_retry_ &&
         static_cast<std::size_t>(std::ranges::count_if(left_, [](const auto& work) { return !is_ready(work); })) <
             kMostStuckThreads;
}

}  // namespace dechirp
