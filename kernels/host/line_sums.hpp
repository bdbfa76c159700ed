#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/backend.hpp"

// How the screen's lines are scored and chosen. A line is summed in boxcars of 2^level bins, which overlap by half. A
// boxcar is bright when it reaches its level's bar, and its score is its excess over noise as a multiple of the bar's.
//
// A strong signal brightens every line somewhere, so a line has a second score, from boxcars that stand alone:
//
//   1 bin          stands over its reference bins as it would over noise, and no segment gives too much of it
//   2 or 4 bins    is faint, and its reference bins are not loud
//   more           is faint, and the boxcars half a width to either side are quiet
//
// The reference bins of each aligned run of 4 bins are the 8 that lie 8 away, on the louder side, without shifts.
namespace dechirp {

inline constexpr std::uint32_t kRunBins = 4;
/// Reference bins have a loudness of 1 up to this many times the noise, and are loud from that loudness on.
inline constexpr float kQuietReference = 1.3F;
inline constexpr float kLoudReference = 1.5F;
/// The scores under which a boxcar is faint, and quiet.
inline constexpr float kFaintScore = 4;
inline constexpr float kQuietScore = 0.6F;
/// A bin with this score, or with loud reference bins, is spared the coherent test.
inline constexpr float kSureScore = 2;
/// A signal's best trial may lie on the line beside its maximum, which ranks as this share of that, or of a faint
/// score.
inline constexpr float kNeighbourStanding = 0.75F;
/// A local maximum of the strongest score is that of this many lines to either side.
inline constexpr std::uint32_t kMaximumReach = 4;

/// 0 if it has no such boxcar.
struct LineScore {
  float strongest = 0;
  float isolated = 0;
};

/// Y[bin] of one segment and polarisation of the group, for the coherent test.
using SegmentValue =
    std::function<std::complex<double>(std::uint32_t channel, std::uint32_t segment, std::uint32_t bin)>;

/// Scores the lines of one group. What it is given must outlive it.
class LineScorer {
 public:
  /// `powers` is [segment][bin], with `pitch` from one segment to the next.
  LineScorer(const Screen& screen, std::uint32_t channels, const float* powers, std::size_t pitch,
             const SegmentValue& value)
      : screen_(screen), channels_(channels), powers_(powers), pitch_(pitch), value_(value) {}

  /// The whole rule, plainly, for a line of the group.
  [[nodiscard]] LineScore score(std::uint32_t line) const;

  /// Its boxcars of up to 4 bins that start in one run, for callers that can tell where nothing is bright. `sums` are
  /// the line's at the run's bins and the two after.
  void score_run(std::uint32_t line, std::uint32_t run, const float* sums, LineScore& score) const;
  /// The score of a boxcar's sum, and the reverse.
  [[nodiscard]] float score_of(float sum, std::uint32_t level) const;
  [[nodiscard]] float sum_for(float score, std::uint32_t level) const;

 private:
  [[nodiscard]] std::uint32_t shifted(std::uint32_t line, std::uint32_t segment, std::uint32_t bin) const {
    return (bin + screen_.shifts[line * screen_.segments() + segment]) & (screen_.length - 1);
  }
  void score_wide_boxcars(std::span<float> run_sums, LineScore& score) const;
  [[nodiscard]] float loudness(std::uint32_t run) const;
  [[nodiscard]] bool adds_coherently(std::uint32_t line, std::uint32_t bin) const;

  const Screen& screen_;
  std::uint32_t channels_;
  const float* powers_;
  std::size_t pitch_;
  const SegmentValue& value_;
};

/// The rows that a span confirms, rising, and how many of those on bright lines it leaves out.
struct Confirmations {
  std::vector<TrialBlock> rows;
  std::uint32_t skipped = 0;
  /// Those rows' lines.
  std::vector<std::uint32_t> lines{};
};

/// Takes every bright line if the budget allows, and the strongest if it does not and all are faint. Otherwise an
/// eighth of it goes to the strongest lines, or half if the first of them is blurred, and an eighth to the highest
/// local maxima of that score. The rest is open to the local maxima of the isolated score and their bright neighbours,
/// by rank. A strong signal's skirt makes many faint maxima, so these get only a quarter of the budget, and three lines
/// more for each maximum that is not faint.
void choose_rows(const BankPlan& bank, std::span<const LineScore> scores, Confirmations& chosen);

}  // namespace dechirp
