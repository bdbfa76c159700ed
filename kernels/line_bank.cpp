#include "kernels/operations/line_bank.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/host/line_bank.hpp"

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

double LineBank::work_per_frame() const {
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

std::vector<Needs> LineBank::operations(const Geometry& geometry) const {
  return {std::visit([&](const auto& sort) { return sort.needs(*this, geometry); }, plane),
          sum_needs(),
          {.name = "boxcars"},
          {.name = "peaks"}};
}

std::unique_ptr<HostChain> LineBank::on_host(const HostChainSetup& setup) const {
  return std::visit([&](const auto& sort) { return make_host_line_bank(sort, setup); }, plane);
}

float LineBank::test_leniency() const {
  constexpr double kPeaks = 100;
  const double sigma = std::sqrt(2 * std::log(std::max(work_per_frame() / kPeaks, 20.0)));
  const std::vector<float>& gains = trees.front().gains;
  const auto first = std::ranges::find_if(gains, [](float gain) { return gain > 0; });
  const double deviation = std::sqrt(kLineWidths[(first - gains.begin()) % kLineWidths.size()]);
  return static_cast<float>(1 / (0.9 * sigma * deviation * *first));
}

void LineBank::digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const {
  const auto& sums = static_cast<const LineResults&>(results);
  for (const LinePeak& peak : sums.peaks) digest.peaks[{frame, peak.tree, peak.trial, peak.cell}] = peak.sum;
  for (std::size_t t = 0; t < trees.size(); ++t) {
    const auto monitor = sums.monitors[t].first(trees[t].monitor ? cells >> trees[t].level : 0);
    digest.values.insert(digest.values.end(), monitor.begin(), monitor.end());
  }
}

std::int64_t first_frame_number(const BankPlan& bank, const BankJob& job) {
  return first_spectrum(bank, job) / bank.chain->spectra;
}

void LineResults::set_frames(std::span<const LineFrame> reports, std::size_t branches) {
  frames = reports;
  shares.clear();
  for (std::size_t i = 0; i < frames.size(); i += branches) shares.push_back({frames[i].valid, frames[i].excised});
}

Needs RunningBaseline::needs(const LineBank& bank, const Geometry& g) {
  double cells = 0;
  for (std::uint32_t branch = 0; branch < bank.branches(); ++branch) {
    for (std::uint32_t level = 0; level < bank.levels(); ++level)
      cells += bank.reach(branch, level) + g.max_frames * (bank.cells >> level);
  }
  const double spectra = bank.branches() * (g.max_frames + 1) * bank.spectra;
  return {.name = "running baseline",
          .replay_samples = g.length * g.decimation,
          .warm_up_samples = 2 * kBaselineLap * g.hop * g.decimation,
          .simd_bytes = sizeof(float) * (cells + spectra) * bank.channels};
}

}  // namespace dechirp
