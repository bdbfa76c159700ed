#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "kernels/host/channeliser.hpp"
#include "kernels/host/fold_loops.hpp"
#include "kernels/host/front_end.hpp"
#include "kernels/host/period_loops.hpp"
#include "kernels/host/sweep_loops.hpp"
#include "kernels/host/tree_search.hpp"
#include "kernels/operations/chain.hpp"

namespace dechirp {

/// A chain on the host. A job is a few steps, whose tasks threads may run at the same time. All of one job's steps end
/// before the next one's begin.
class HostChain {
 public:
  static constexpr std::size_t kSteps = 6;

  virtual ~HostChain() = default;

  /// While the job before may still be running.
  virtual void accept(std::size_t slot, const BankJob& job) = 0;
  /// Asked once the step before has ended, and perhaps again while this one runs.
  [[nodiscard]] virtual std::size_t task_count(std::size_t slot, std::size_t step) const = 0;
  virtual void run_task(std::size_t slot, std::size_t step, std::size_t task, std::size_t thread) = 0;
  /// They last until the slot's next `accept`.
  virtual const ChainResults& results(std::size_t slot) = 0;
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;
};

/// The inner loops of the chains: Highway's in the SIMD back end, and plain ones in the reference.
struct ChainLoops {
  TreeKernels tree = plain_tree_kernels();
  FoldLoops fold = plain_fold_loops();
  SweepLoops sweeps = plain_sweep_loops();
  PeriodLoops periods = plain_period_loops();
};

/// What its members refer to must outlive the chain.
struct HostChainSetup {
  const InputPlan& input;
  const BankPlan& bank;
  ChainLoops loops{};
  std::size_t threads = 1;
  /// For a chain that reads spectra, one for each branch.
  std::vector<const SpectraRing*> spectra{};
  /// For any other: as many voltages of that input as `spare` has room for, where they lie or else in `spare`. A
  /// missing one is NaN.
  std::function<const Iq*(std::uint32_t channel, std::int64_t first, std::span<Iq> spare)> voltages{};
};

/// Connects a bank's chain to what it reads. `channeliser` is null if it has none.
template <class Real>
std::unique_ptr<HostChain> make_host_chain(HostChainSetup setup, std::size_t bank, const FrontEnd<Real>& front_end,
                                           const HostChanneliser<Real>* channeliser) {
  if (setup.bank.chain->spectra > 0) setup.spectra = channeliser ? channeliser->spectra() : front_end.spectra(bank);
  setup.voltages = [&front_end, bank](std::uint32_t channel, std::int64_t first, std::span<Iq> spare) -> const Iq* {
    const SampleRing<Real>& ring = front_end.source(bank, channel);
    if constexpr (std::is_same_v<Real, float>) {
      return ring.view(first, spare);
    } else {
      for (Iq& sample : spare) sample = Iq(ring.stretch(first++, 1).front());
      return spare.data();
    }
  };
  return setup.bank.chain->on_host(setup);
}

}  // namespace dechirp
