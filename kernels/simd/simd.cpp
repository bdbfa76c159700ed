#include "kernels/simd/simd.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>

#include "kernels/host/channeliser.hpp"
#include "kernels/simd/bank.hpp"
#include "kernels/simd/fold_loops.hpp"
#include "kernels/simd/period_loops.hpp"
#include "kernels/simd/scheduler.hpp"
#include "kernels/simd/sweep_loops.hpp"

namespace dechirp {
namespace simd {
namespace {

/// With the longest frames, fewer threads are started than would need more scratch than this between them.
constexpr std::size_t kScratchBytes = std::size_t{2} << 30;
/// Input samples that one task tunes, or so.
constexpr std::uint32_t kTunedInputs = 8192;

const Kernels& kernels_for(const std::string& target) {
  for (const Kernels* kernels : supported_kernels()) {
    if (target.empty() || target == kernels->target) return *kernels;
  }
  throw BackendError("this processor cannot run the instruction set \"" + target + "\"");
}

class SimdBackend final : public Backend, private SteppedWork {
 public:
  SimdBackend(BackendPlan plan, const SimdOptions& options)
      : plan_(std::move(plan)), kernels_(kernels_for(options.target)), front_end_(plan_, kernels_.conditioning.dot) {
    for (Slot& slot : slots_) {
      slot.samples.resize(plan_.input.slot_samples * plan_.input.sample_bytes());
      slot.job.banks.resize(plan_.banks.size());
    }
    for (std::size_t bank = 0; bank < plan_.banks.size(); ++bank) {
      if (!plan_.banks[bank].chain) banks_.try_emplace(bank, plan_, bank, kernels_, front_end_);
    }
    results_.banks.resize(plan_.banks.size());
    make_workspaces(options.threads > 0 ? options.threads : usable_cores());
    for (auto& [index, bank] : banks_) bank.set_thread_count(workspaces_.size());
    for (std::size_t bank = 0; bank < plan_.banks.size(); ++bank) {
      if (!plan_.banks[bank].chain) continue;
      if (plan_.banks[bank].channeliser)
        channelisers_.try_emplace(bank, plan_, bank, front_end_.voltages(), workspaces_.size(), kernels_.filter_tile);
      const HostChainSetup setup{plan_.input,
                                 plan_.banks[bank],
                                 {.tree = kernels_.tree,
                                  .fold = fold_loops(kernels_),
                                  .sweeps = sweep_loops(),
                                  .periods = period_loops(kernels_.target)},
                                 workspaces_.size()};
      chains_[bank] =
          make_host_chain(setup, bank, front_end_, channelisers_.contains(bank) ? &channelisers_.at(bank) : nullptr);
    }
    scheduler_ =
        std::make_unique<Scheduler>(static_cast<SteppedWork&>(*this), kSteps, workspaces_.size(), kSharedSteps);
  }

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] std::string device() const override {
    const std::size_t threads = workspaces_.size();
    return std::string(kernels_.target) + ", " + std::to_string(threads) + (threads == 1 ? " thread" : " threads");
  }
  [[nodiscard]] std::string method(std::size_t bank) const override {
    return banks_.contains(bank) ? banks_.at(bank).method() : plan_.banks[bank].chain->method();
  }
  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = kSlots * slots_[0].samples.size() + front_end_.memory_bytes();
    for (const auto& [index, bank] : banks_) bytes += bank.memory_bytes();
    for (const auto& [index, bank] : chains_) bytes += bank->memory_bytes();
    for (const auto& [index, channeliser] : channelisers_) bytes += channeliser.memory_bytes();
    return bytes + workspaces_.size() * workspace_bytes_;
  }

  std::span<std::byte> free_slot() override { return slots_[scheduler_->next_slot()].samples; }

  void submit(const Job& job) override {
    const std::size_t slot = scheduler_->next_slot();
    slots_[slot].job = job;
    slots_[slot].clipped_samples = 0;
    for (auto& [index, bank] : banks_) bank.accept(slot, job.banks[index]);
    for (auto& [index, bank] : chains_) bank->accept(slot, job.banks[index]);
    for (auto& [index, channeliser] : channelisers_) channeliser.accept(slot, job);
    scheduler_->submit();
  }

  const JobResults* collect(std::chrono::microseconds patience) override {
    const std::size_t slot = scheduler_->oldest_slot();
    try {
      if (!scheduler_->collect(patience)) return nullptr;
    } catch (const std::exception& error) {
      throw BackendError(std::string("a worker thread failed: ") + error.what());
    }
    results_.clipped_samples = slots_[slot].clipped_samples;
    for (auto& [index, bank] : banks_) results_.banks[index] = bank.results(slot);
    for (auto& [index, bank] : chains_) results_.banks[index] = {.chain = &bank->results(slot)};
    return &results_;
  }

 private:
  struct Slot {
    std::vector<std::byte> samples;
    Job job;
    std::atomic<std::uint64_t> clipped_samples = 0;
  };

  void make_workspaces(std::size_t threads) {
    WorkspaceSizes most;
    for (const auto& [index, bank] : banks_) most = most.with(bank.workspace_sizes());
    workspace_bytes_ =
        sizeof(Workspace) + (most.state + most.tile) * sizeof(Iq) + (most.rows + most.sums) * sizeof(float);
    workspaces_.resize(std::clamp<std::size_t>(kScratchBytes / workspace_bytes_, 1, threads));
    for (Workspace& workspace : workspaces_) {
      workspace.state.resize(most.state);
      workspace.tile.resize(most.tile);
      workspace.rows.resize(most.rows);
      workspace.sums.resize(most.sums);
    }
  }

  /// Which of a channeliser's steps that is, if it is one.
  static std::optional<std::size_t> channeliser_step(std::size_t step) {
    const std::size_t own = step - static_cast<std::size_t>(Step::tune);
    return own < HostChanneliser<float>::kSteps ? std::optional(own) : std::nullopt;
  }

  /// Which of a chain's steps that is, if it is one.
  static std::optional<std::size_t> chain_step(std::size_t step) {
    const std::size_t own = step - static_cast<std::size_t>(Step::chain);
    return own < HostChain::kSteps ? std::optional(own) : std::nullopt;
  }

  [[nodiscard]] std::uint32_t tuned_per_task(std::size_t bank) const {
    return std::max<std::uint32_t>(1, kTunedInputs / plan_.banks[bank].decimation());
  }

  [[nodiscard]] std::size_t task_count(std::size_t slot, std::size_t step, std::size_t bank) const {
    if (const auto own = channeliser_step(step)) {
      if (channelisers_.contains(bank)) return channelisers_.at(bank).task_count(slot, *own);
      if (static_cast<Step>(step) != Step::tune) return 0;
      return (slots_[slot].job.banks[bank].tuned + tuned_per_task(bank) - 1) / tuned_per_task(bank);
    }
    if (const auto own = chain_step(step)) return chains_.contains(bank) ? chains_.at(bank)->task_count(slot, *own) : 0;
    return banks_.contains(bank) ? banks_.at(bank).task_count(slot, static_cast<Step>(step)) : 0;
  }

  [[nodiscard]] std::size_t task_count(std::size_t slot, std::size_t step) const override {
    if (static_cast<Step>(step) == Step::unpack) return front_end_.pieces(slots_[slot].job);
    std::size_t tasks = 0;
    for (std::size_t bank = 0; bank < plan_.banks.size(); ++bank) tasks += task_count(slot, step, bank);
    return tasks;
  }

  void run_task(std::size_t slot, std::size_t step, std::size_t task, std::size_t thread) override {
    if (static_cast<Step>(step) == Step::unpack) {
      slots_[slot].clipped_samples += front_end_.unpack(slots_[slot].job, slots_[slot].samples, task);
      return;
    }
    std::size_t bank = 0;
    for (std::size_t tasks = 0; task >= (tasks = task_count(slot, step, bank)); ++bank) task -= tasks;
    if (const auto own = channeliser_step(step)) {
      if (channelisers_.contains(bank)) return channelisers_.at(bank).run_task(slot, *own, task);
      const BankJob& job = slots_[slot].job.banks[bank];
      const std::uint32_t done = task * tuned_per_task(bank);
      return front_end_.tune(bank, job.first_tuned + done, std::min(tuned_per_task(bank), job.tuned - done));
    }
    if (const auto own = chain_step(step)) return chains_.at(bank)->run_task(slot, *own, task, thread);
    banks_.at(bank).run_task(slot, static_cast<Step>(step), task, thread, workspaces_[thread]);
  }

  BackendPlan plan_;
  const Kernels& kernels_;
  std::array<Slot, kSlots> slots_;
  FrontEnd<float> front_end_;
  /// By their places in the plan.
  std::map<std::size_t, Bank> banks_;
  std::map<std::size_t, HostChanneliser<float>> channelisers_;
  std::map<std::size_t, std::unique_ptr<HostChain>> chains_;
  std::vector<Workspace> workspaces_;
  std::size_t workspace_bytes_ = 0;
  JobResults results_;
  /// Last, so that its threads end before anything that they use.
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace
}  // namespace simd

std::uint32_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

std::string simd_target() { return simd_targets().front(); }

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const simd::Kernels* kernels : simd::supported_kernels()) names.emplace_back(kernels->target);
  return names;
}

std::unique_ptr<Backend> make_simd_backend(const BackendPlan& plan, const SimdOptions& options) {
  return std::make_unique<simd::SimdBackend>(plan, options);
}

}  // namespace dechirp
