#include "kernels/simd/line_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/simd/row_transform.hpp"

namespace dechirp::simd {
namespace {

/// All of a group's lines cross this many bins before any goes on, so that the powers stay in the first cache.
constexpr std::size_t kStretchBins = 512;
/// The levels whose boxcars LineScorer::score_run covers.
constexpr std::uint32_t kRunLevels = 3;
constexpr std::size_t kZerosBefore = 16;
constexpr std::size_t kZerosAfter = 48;
constexpr float kNever = std::numeric_limits<float>::infinity();

}  // namespace

struct LineSearch::Stretch {
  static constexpr std::size_t kFloats = kBinsBefore + kStretchBins + kBinsAfter;

  /// Of the line in hand.
  alignas(64) std::array<float, kFloats> sums{};
  /// At each bin, that of its run. Only a bright stretch needs it.
  std::array<float, kFloats> loudness{};
  /// Segment 0's, at the first bin.
  const float* powers = nullptr;
  std::size_t first = 0;
  std::size_t bins = 0;
  bool has_loudness = false;
};

LineSearch::LineSearch(const Screen& screen, const Kernels& kernels) : screen_(screen), kernels_(kernels) {
  for (std::uint32_t segment = 0; segment < screen.segments(); ++segment) {
    if (screen.weights[segment] > 0) segments_.push_back(segment);
  }
  if (segments_.empty() || segments_.size() > kMaxLineTerms)
    throw BackendError("a screen has too many segments, or none");
  if (screen.bars.size() > 1) padded_runs_ = kZerosBefore + padded(screen.bins / kRunBins) + kZerosAfter;
}

void LineSearch::complete(float* powers) const {
  for (std::uint32_t segment = 0; segment < screen_.segments(); ++segment) {
    float* bins = spectrum(powers, segment);
    if (screen_.weights[segment] == 0) std::fill_n(bins, screen_.length, 0.0F);
    std::copy_n(bins + screen_.length - kBinsBefore, kBinsBefore, bins - kBinsBefore);
    std::copy_n(bins, kBinsAfter, bins + screen_.length);
  }
}

void LineSearch::measure_loudness(Stretch& stretch) const {
  Line unshifted;
  for (const std::uint32_t segment : segments_)
    unshifted.terms[unshifted.count++] = stretch.powers + segment * pitch() - kBinsBefore;
  alignas(64) std::array<float, Stretch::kFloats + 16> sums{};
  std::array<float, sums.size() / kRunBins + 16> runs{};
  kernels_.sum_line(unshifted, kBinsBefore + stretch.bins + kBinsAfter, sums.data());
  kernels_.sum_runs(sums.data(), kBinsBefore + stretch.bins + kBinsAfter - 16, runs.data());
  const float scale = 1 / (2 * kRunBins * kQuietReference * screen_.noise);
  for (std::size_t run = 0; run < stretch.bins / kRunBins; ++run) {
    const float* own = &runs[kBinsBefore / kRunBins + run];
    const float louder = std::max(own[-4] + own[-3], own[3] + own[4]);
    std::fill_n(&stretch.loudness[run * kRunBins], kRunBins, std::max(1.0F, louder * scale));
  }
  stretch.has_loudness = true;
}

void LineSearch::score_stretch(const LineScorer& scorer, std::uint32_t line, Stretch& stretch, float* run_sums,
                               LineScore& score) const {
  Line terms;
  for (const std::uint32_t segment : segments_)
    terms.terms[terms.count++] =
        stretch.powers + segment * pitch() + screen_.shifts[line * screen_.segments() + segment];
  float* sums = stretch.sums.data();
  const auto sum_next_two = [&] {
    for (const std::size_t bin : {stretch.bins, stretch.bins + 1}) {
      sums[bin] = 0;
      for (std::size_t i = 0; i < terms.count; ++i) sums[bin] += terms.terms[i][bin];
    }
  };

  const std::uint32_t levels = std::min<std::size_t>(screen_.bars.size(), kRunLevels);
  std::array<float, kRunLevels> largest{kernels_.sum_line(terms, stretch.bins, sums)};
  if (levels > 1) {
    sum_next_two();
    std::ranges::copy(kernels_.sum_runs(sums, stretch.bins, run_sums + stretch.first / kRunBins), &largest[1]);
  }
  bool is_bright = false;
  for (std::uint32_t level = 0; level < levels; ++level) {
    if (largest[level] < screen_.bars[level]) continue;
    is_bright = true;
    const float best = scorer.score_of(largest[level], level);
    if (level > 0 || !screen_.coherent_test || best >= kSureScore) score.strongest = std::max(score.strongest, best);
  }
  if (!is_bright) return;

  if (!stretch.has_loudness) measure_loudness(stretch);
  LineSieve sieve{.sums = sums,
                  .loudness = stretch.loudness.data(),
                  .bins = stretch.bins,
                  .largest_share = screen_.largest_share(),
                  .has_boxcars = levels > 1};
  for (std::size_t bin = 0;; bin += kRunBins) {
    const float alone = std::max(1.0F, score.isolated);
    sieve.least_alone = scorer.sum_for(alone, 0);
    const bool may_grow = screen_.coherent_test && score.strongest < kSureScore;
    sieve.least_anywhere = may_grow ? scorer.sum_for(std::max(1.0F, score.strongest), 0) : kNever;
    for (std::uint32_t level = 1; level < kRunLevels; ++level) {
      sieve.faint[level - 1] = level < levels
                                   ? SumRange{scorer.sum_for(alone, level), scorer.sum_for(kFaintScore, level)}
                                   : SumRange{kNever, kNever};
    }
    bin = kernels_.sift_line(terms, sieve, bin) / kRunBins * kRunBins;
    if (bin >= stretch.bins) return;
    scorer.score_run(line, (stretch.first + bin) / kRunBins, sums + bin, score);
  }
}

void LineSearch::score_wide_boxcars(const LineScorer& scorer, float* halves, float* wider, LineScore& score) const {
  std::size_t count = screen_.bins / kRunBins;
  for (std::uint32_t level = kRunLevels; level < screen_.bars.size(); ++level, count = (count + 1) / 2) {
    std::fill_n(halves - kZerosBefore, kZerosBefore, 0.0F);
    std::fill_n(halves + count, kZerosAfter, 0.0F);
    const SumRange faint{screen_.bars[level], scorer.sum_for(kFaintScore, level)};
    const auto [strongest, isolated] =
        kernels_.widen_line({halves, count}, faint, scorer.sum_for(kQuietScore, level), wider);
    if (strongest >= faint.least) score.strongest = std::max(score.strongest, scorer.score_of(strongest, level));
    if (isolated > 0) score.isolated = std::max(score.isolated, scorer.score_of(isolated, level));
    std::swap(halves, wider);
  }
}

void LineSearch::score(float* powers, std::uint32_t channels, const SegmentValue& value, std::span<LineScore> scores,
                       float* scratch) const {
  complete(powers);
  const LineScorer scorer(screen_, channels, spectrum(powers, 0), pitch(), value);
  const auto run_sums = [&](std::size_t line) {
    return padded_runs_ == 0 ? nullptr : scratch + line * padded_runs_ + kZerosBefore;
  };
  Stretch stretch;
  for (; stretch.first < screen_.bins; stretch.first += kStretchBins) {
    stretch.powers = spectrum(powers, 0) + stretch.first;
    stretch.bins = std::min(kStretchBins, screen_.bins - stretch.first);
    stretch.has_loudness = false;
    for (std::uint32_t line = 0; line < scores.size(); ++line)
      score_stretch(scorer, line, stretch, run_sums(line), scores[line]);
  }
  for (std::uint32_t line = 0; line < scores.size(); ++line)
    score_wide_boxcars(scorer, run_sums(line), run_sums(screen_.group_lines), scores[line]);
}

}  // namespace dechirp::simd
