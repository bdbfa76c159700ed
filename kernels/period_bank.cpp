#include "kernels/operations/period_bank.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace dechirp {
namespace {

constexpr std::uint32_t kBitsOfOne = 0x3F800000;
constexpr std::uint32_t kLargestRatio = (1U << 14U) - 1;

}  // namespace

/// A word of 0 is no score.
std::uint32_t PeriodScore::packed() const {
  const std::uint32_t steps = (std::bit_cast<std::uint32_t>(ratio) - kBitsOfOne) >> 13U;
  return std::clamp(steps, 1U, kLargestRatio) << 18U | trial << 4U | period;
}

PeriodScore PeriodScore::unpack(std::uint32_t word) {
  return {std::bit_cast<float>((word >> 18U << 13U) + kBitsOfOne), (word >> 4U) % kMostScoredTrials,
          word % kScorePeriods};
}

std::uint32_t fast_length(double least) {
  for (std::uint32_t scale = 2;; scale *= 2) {
    for (const std::uint32_t factor : {16, 18, 20, 24, 25, 27, 30}) {
      if (factor * scale >= least) return factor * scale;
    }
  }
}

std::vector<std::uint32_t> stored_extras(const LineTree& tree, std::uint32_t channels) {
  if (tree.stages.size() == 1) return std::vector<std::uint32_t>(channels);
  std::vector<std::uint32_t> extras;
  for (const LineRow& row : tree.stages.end()[-2].rows) extras.push_back(row.extra);
  return extras;
}

void PeriodBank::list_parts() {
  stored_rows = 0;
  for (const LineTree& tree : lines.trees) {
    const std::vector<std::uint32_t> extras = stored_extras(tree, lines.channels);
    for (const LineTerm& term : tree.stages.back().terms)
      parts.push_back({stored_rows + term.row, extras[term.row] - kLineHalo - term.offset});
    stored_rows += extras.size();
  }
}

double PeriodBank::folded_cells() const {
  double cells = 0;
  for (const FoldRung& rung : rungs) {
    for (const FastFold& fold : rung.folds) cells += static_cast<double>(fold.rows) * fold.bins;
  }
  return cells;
}

BankPlan PeriodBank::plane_bank(std::uint32_t max_frames) const {
  const auto inner = std::make_shared<LineBank>(lines);
  inner->first_channel = 0;
  return {.length = lines.cells, .hop = lines.cells, .max_frames = max_frames, .chain = inner};
}

/// Cleaning and transforming a cell cost about as much as folding it this many times.
double PeriodBank::work_per_frame() const {
  constexpr double kTransformFolds = 32;
  return trial_count * (folded_cells() + kTransformFolds * points) / span_frames +
         static_cast<double>(spectra) * lines.channels;
}

std::vector<Needs> PeriodBank::operations(const Geometry& g) const {
  // Threads search several trials at a time, and the sieve holds as much as two of them.
  constexpr double kSearchers = 16;
  constexpr double kFloatsPerCell = 10;
  const double cells = span_cells();
  const double scratch = sizeof(float) * kFloatsPerCell * cells;
  const double job_values = g.max_frames * lines.branches() * lines.channels;
  std::vector<Needs> all{{.name = "average", .simd_bytes = sizeof(float) * job_values * (2 * spectra + lines.cells)}};
  if (has_planes()) {
    Needs planes = RunningBaseline::needs(lines, g);
    // It could only warm up on a whole span.
    planes.warm_up_samples = 0;
    all.insert(all.end(), {planes, lines.sum_needs()});
  }
  all.push_back({.name = "store",
                 .replay_samples = g.integrate * g.hop * g.decimation,
                 .simd_bytes = sizeof(float) * stored_rows * (cells + 2 * g.max_frames * lines.cells)});
  all.push_back({.name = "whiten", .simd_bytes = std::min(g.trials, kSearchers) * scratch});
  if (sums_harmonics()) all.push_back({.name = "harmonic sums"});
  if (!rungs.empty()) all.push_back({.name = "fast folding"});
  all.push_back({.name = "sift", .plan_bytes = sizeof(std::uint32_t) * 1.0 * score_count, .simd_bytes = 2 * scratch});
  return all;
}

void PeriodBank::digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const {
  constexpr std::size_t kMostCompared = 4096;
  // The host's fixed point moves a fold of many rows by a tenth of the noise, so those are compared more coarsely.
  constexpr float kFoldRounding = 25;
  const std::span<const std::uint32_t> scores = static_cast<const PeriodResults&>(results).scores;
  const std::size_t folded = rungs.empty() ? scores.size() : rungs.front().folds.front().first_score;
  const std::size_t step = folded / kMostCompared + 1;
  for (std::size_t i = 0; i < scores.size(); i = i < folded ? std::min(i + step, folded) : i + 1) {
    if (scores[i] != 0)
      digest.peaks[{frame, static_cast<std::int64_t>(i), 0, 0}] =
          PeriodScore::unpack(scores[i]).ratio / (i < folded ? 1 : kFoldRounding);
  }
  for (const FrameShares& shares : results.shares) digest.values.push_back(shares.valid);
}

/// A job has no more frames than a span, so it ends one at most. Of its other looks only the last is worth taking.
StoreJob StoreCursor::advance(const BankPlan& bank, const BankJob& job) {
  const auto& chain = bank.chain_of<PeriodBank>();
  const auto place = [&](std::int64_t frame) {
    return static_cast<std::uint32_t>(frame * chain.lines.cells % chain.store_length(bank.max_frames));
  };
  if (job.restart) frames_ = 0;
  const std::int64_t before = frames_ % chain.span_frames;
  StoreJob store{.first_cell = place(frames_),
                 .span_first_cell = place(frames_ - before),
                 .first_trial = chain.first_scored,
                 .end_trial = std::min(chain.end_scored, chain.trial_count)};
  const std::int64_t after = before + job.frames;
  std::int64_t seen = after >= chain.span_frames ? chain.span_frames : after - after % chain.look_frames;
  if (job.rehearsal) {
    seen = std::min<std::int64_t>(after, 1);
    store.first_trial = chain.trial_count - 1;
    store.end_trial = chain.trial_count;
  }
  if (seen > before) store.look = {job.first_sample - before * bank.hop, static_cast<std::uint32_t>(seen)};
  frames_ += job.frames;
  return store;
}

}  // namespace dechirp
