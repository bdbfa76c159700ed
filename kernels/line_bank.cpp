#include "kernels/operations/line_bank.hpp"

#include <algorithm>

#include "kernels/operations/channelise.hpp"

namespace dechirp {

std::uint32_t LineBank::levels() const { return std::ranges::max_element(trees, {}, &LineTree::level)->level + 1; }

std::uint32_t LineBank::branches() const { return std::ranges::max_element(trees, {}, &LineTree::branch)->branch + 1; }

std::uint32_t LineBank::reach(std::uint32_t branch, std::uint32_t level) const {
  std::uint32_t most = 0;
  for (const LineTree& tree : trees) {
    if (tree.branch == branch && tree.level == level) most = std::max(most, tree.reach());
  }
  return most;
}

double LineBank::sums_per_frame() const {
  double sums = 0;
  for (const LineTree& tree : trees) sums += static_cast<double>(tree.trials.size()) * (cells >> tree.level);
  return sums;
}

/// A stage has about as many rows as its tree has cells of sweep, and no fewer than its trials.
Needs LineBank::sum_needs() const {
  constexpr double kStages = 3;
  Needs needs{.name = "line sums"};
  for (const LineTree& tree : trees) {
    const double rows = std::ssize(tree.trials) + static_cast<double>(this->rows()) / kLineParts;
    needs.plan_bytes += rows * (kStages * kLineParts * sizeof(LineTerm) + sizeof(kLineWidths)) / 2;
    needs.simd_bytes = std::max(needs.simd_bytes, kStages * sizeof(float) * rows * 2 * kHostStretch);
  }
  return needs;
}

double trial_samples_per_frame(const BankPlan& bank, std::uint32_t inputs) {
  return bank.lines ? bank.lines->sums_per_frame() : static_cast<double>(inputs) * bank.trial_count() * bank.length;
}

std::int64_t first_spectrum(const BankPlan& bank, const BankJob& job) {
  const std::int64_t average = bank.channeliser ? bank.channeliser->average : 1;
  return (job.first_sample + bank.length) / average - bank.lines->spectra;
}

float leniency_of(const BankJob& job) { return job.rehearsal ? job.rehearsal->leniency : 1; }

Needs RunningBaseline::needs(const LineBank& bank, const Geometry& g) {
  double cells = 0;
  for (std::uint32_t branch = 0; branch < bank.branches(); ++branch) {
    for (std::uint32_t level = 0; level < bank.levels(); ++level)
      cells += bank.reach(branch, level) + g.max_frames * (bank.cells >> level);
  }
  const double spectra = bank.branches() * (g.max_frames + 1) * bank.spectra;
  return {.name = "running baseline",
          .replay_samples = g.length * g.decimation,
          .warm_up_samples = 2 * kBaselineFrames * g.hop * g.decimation,
          .simd_bytes = sizeof(float) * (cells + spectra) * bank.channels};
}

}  // namespace dechirp
