#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "kernels/simd/simd.hpp"
#include "pipeline/engine.hpp"

namespace dechirp::test {

/// A device that works like the CPU until a fault is set. Its results are the same to the bit, so a test can tell a
/// flaw in the change-over from rounding.
class FaultyDevice {
 public:
  enum class Fault { none, build, hung_build, submit, collect, hang, busy, wrong, blind };

  void set(Fault fault) {
    state_->fault = fault;
    state_->fault.notify_all();
  }
  /// Makes `collect` wait for its job, so that only Fault::hang looks like a hang, however slow the machine is.
  void never_seem_late() { state_->blocking = true; }
  [[nodiscard]] int builds() const { return state_->builds; }

  [[nodiscard]] Engine::DeviceMaker maker() const {
    return [state = state_](const BackendPlan& plan) {
      ++state->builds;
      state->fault.wait(Fault::hung_build);
      if (state->fault != Fault::none) throw BackendError("planted build failure");
      return std::make_unique<Wrapper>(state, plan);
    };
  }

 private:
  struct State {
    std::atomic<Fault> fault = Fault::none;
    std::atomic<int> builds = 0;
    std::atomic<bool> blocking = false;
  };

  class Wrapper final : public Backend {
   public:
    Wrapper(std::shared_ptr<State> state, const BackendPlan& plan)
        : state_(std::move(state)), cpu_(make_simd_backend(plan, {.threads = 1})) {}

    [[nodiscard]] std::string name() const override { return "opencl"; }
    [[nodiscard]] std::string device() const override { return "faulty"; }
    [[nodiscard]] std::string method(std::size_t bank) const override { return cpu_->method(bank); }
    [[nodiscard]] std::size_t memory_bytes() const override { return cpu_->memory_bytes(); }
    std::span<std::byte> free_slot() override { return cpu_->free_slot(); }

    void submit(const Job& job) override {
      if (state_->fault == Fault::submit) throw BackendError("planted error");
      cpu_->submit(job);
    }

    const JobResults* collect(std::chrono::microseconds patience) override {
      if (state_->fault == Fault::collect) throw BackendError("planted error");
      others_served_ += state_->fault == Fault::busy ? 1 : 0;
      if (state_->fault == Fault::hang || state_->fault == Fault::busy) {
        std::this_thread::yield();
        return nullptr;
      }
      const JobResults* results = cpu_->collect(patience);
      while (results == nullptr && state_->blocking) results = cpu_->collect(std::chrono::seconds(1));
      const Fault fault = state_->fault;
      if (results == nullptr || (fault != Fault::wrong && fault != Fault::blind)) return results;
      wrong_ = *results;
      for (BankResults& bank : wrong_.banks) {
        if (fault == Fault::blind) bank.peaks = {};
        if (fault == Fault::wrong && !bank.rows.empty()) bank.rows = zeros_.emplace_back(bank.rows.size());
      }
      return &wrong_;
    }
    [[nodiscard]] std::uint64_t others_served() const override { return others_served_; }

   private:
    std::shared_ptr<State> state_;
    std::uint64_t others_served_ = 0;
    std::unique_ptr<Backend> cpu_;
    JobResults wrong_;
    std::vector<std::vector<float>> zeros_;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace dechirp::test
