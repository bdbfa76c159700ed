#include <gtest/gtest.h>

#include <functional>
#include <latch>

#include "kernels/simd/scheduler.hpp"

namespace dechirp::simd {
namespace {

constexpr std::chrono::seconds kLongEnough(60);

/// The first step has one task, and the second has `wide` of them.
class TwoSteps final : public SteppedWork {
 public:
  using Task = std::function<void(std::size_t slot, std::size_t step)>;

  TwoSteps(std::size_t wide, Task task) : wide_(wide), task_(std::move(task)) {}

  [[nodiscard]] std::size_t task_count(std::size_t /*slot*/, std::size_t step) const override {
    return step == 0 ? 1 : wide_;
  }
  void run_task(std::size_t slot, std::size_t step, std::size_t /*task*/, std::size_t /*thread*/) override {
    task_(slot, step);
  }

 private:
  std::size_t wide_;
  Task task_;
};

TEST(Scheduler, OneJobOccupiesEveryThread) {
  constexpr std::size_t kThreads = 9;
  std::latch all_at_work(kThreads);
  TwoSteps work(kThreads, [&](std::size_t /*slot*/, std::size_t step) {
    if (step == 1) all_at_work.arrive_and_wait();
  });
  Scheduler scheduler(work, 2, kThreads);
  scheduler.submit();
  EXPECT_TRUE(scheduler.collect(kLongEnough));
}

TEST(Scheduler, AJobStartsDuringTheLastStepOfTheOneBeforeAndIsCollectedAfterIt) {
  std::latch second_has_run(1);
  std::latch first_may_finish(1);
  TwoSteps work(1, [&](std::size_t slot, std::size_t step) {
    if (step == 1 && slot == 0) first_may_finish.wait();
    if (step == 1 && slot == 1) second_has_run.count_down();
  });
  Scheduler scheduler(work, 2, 2);
  scheduler.submit();
  scheduler.submit();
  second_has_run.wait();
  EXPECT_FALSE(scheduler.collect({}));
  first_may_finish.count_down();
  EXPECT_TRUE(scheduler.collect(kLongEnough));
  EXPECT_TRUE(scheduler.collect(kLongEnough));
}

TEST(Scheduler, HandsWhatATaskThrowsToTheCollector) {
  TwoSteps work(3, [](std::size_t /*slot*/, std::size_t step) {
    if (step == 1) throw std::bad_alloc();
  });
  Scheduler scheduler(work, 2, 2);
  scheduler.submit();
  EXPECT_THROW(scheduler.collect(kLongEnough), std::bad_alloc);
}

}  // namespace
}  // namespace dechirp::simd
