#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "kernels/operations/line_bank.hpp"

// Finds what repeats in the sums along lines through a stream of spectra. The bank's `integrate` frames are one span.
//
//   each frame   average spectra into cells -> tame outliers -> make a plane -> all but the tree's last stage -> store
//   each span    for each trial: add up its parts -> clean -> transform -> whiten -+-> harmonic sums -----------+->
//   scores
//                                                                                  +-> transform back -> folds -+
//   then         on the host, whatever the back end: sift the scores into sources, and fold each
//
// The store holds the rows that the last stage would add up. They are about as many as the trials, and give a trial's
// series and its sub-bands alike. Times are in cells here, and frequencies in turns a cell.
namespace dechirp {

/// Outliers are told from the centre and the spread of blocks of so many values.
inline constexpr std::uint32_t kRobustBlock = 32;
/// In deviations: where an outlier begins, in a series, in a channel, and in the mean of a spectrum.
inline constexpr float kSeriesLimit = 4;
inline constexpr float kChannelLimit = 6;
inline constexpr float kCommonLimit = 5;
/// A spectrum with more outliers than this share is taken for an impulse, and not for a part of a dispersed pulse.
inline constexpr float kImpulseShare = 0.125F;
/// A block whose spread is over this many times the usual is turned down.
inline constexpr float kLoudBlock = 2;
/// A trimmed mean leaves out what is over so many times itself, in this many rounds. That leaves this share of the mean
/// of noise powers.
inline constexpr float kPowerCut = 5;
inline constexpr float kSpreadCut = 2;
inline constexpr int kTrimRounds = 4;
inline constexpr float kTrimmedPower = 0.9594F;
/// The mean of the smallest three quarters of a block's distances from its median, for Gaussian noise of deviation 1.
inline constexpr float kTrimmedDistance = 0.505F;
/// Whitened powers over this, which noise never gives, grow only as their eighth root. Many harmonics then outrank one
/// strong line, and a strong source has few ghosts.
inline constexpr float kPowerKnee = 32;

/// The lines that the mains put into a power, and the share by which they may be off.
inline constexpr std::array<double, 4> kMainsHz{50, 60, 100, 120};
inline constexpr double kMainsWander = 5e-3;

/// Stage s sums 2^s harmonics.
inline constexpr std::uint32_t kHarmonicStages = 6;
inline constexpr std::uint32_t kMostHarmonics = 1U << (kHarmonicStages - 1);
inline constexpr std::array<std::uint32_t, 7> kFoldWidths{1, 2, 3, 4, 6, 8, 11};
/// A fold has fewer bins than this, and at most so many rows.
inline constexpr std::uint32_t kMostFoldBins = 320;
inline constexpr std::uint32_t kMostFoldRows = 1U << 15U;

/// Neighbouring trial periods share one word of the table of scores, which keeps the best of them over all trials:
///
///   | 14 bits: score over the bar, as a float's 4 + 10 bits | 14 bits: trial | 4 bits: which of the periods |
///
/// A maximum does not depend on the order of the work, and no source can overflow the table.
inline constexpr std::uint32_t kScorePeriods = 16;
inline constexpr std::uint32_t kMostScoredTrials = 1U << 14U;
struct PeriodScore {
  /// 1 or more.
  float ratio = 1;
  std::uint32_t trial = 0;
  std::uint32_t period = 0;

  [[nodiscard]] std::uint32_t packed() const;
  static PeriodScore unpack(std::uint32_t word);
};

/// A word of that table, which another process has found.
struct GivenScore {
  std::uint32_t place = 0;
  std::uint32_t word = 0;
};

/// The fast folding algorithm (FFA) cuts a series into rows of `bins` cells, and gives their sum for each slide of a
/// whole number of cells from the first row to the last.
struct FastFold {
  std::uint32_t bins = 0;
  std::uint32_t rows = 0;
  /// The slides [first, end) are searched.
  std::uint32_t first_slide = 0;
  std::uint32_t end_slide = 0;
  std::uint32_t first_score = 0;
  /// For each width, one over the least sum that is above threshold, or 0 where it is not searched.
  std::array<float, kFoldWidths.size()> gains{};
};

/// Folds of the series whose cells are 2^level times as long. Their rows differ by a factor of 2 at most.
struct FoldRung {
  std::uint32_t level = 0;
  std::vector<FastFold> folds{};
};

/// Sums the powers at round(top * h / harmonics), for h from 1, with `top` in [first, end).
struct HarmonicStage {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  std::uint32_t first_score = 0;
  float bar = 0;
};

/// What a trial's series adds up: a row of the store, so many cells earlier.
struct StoredPart {
  std::uint32_t row = 0;
  std::uint32_t delay = 0;
};

/// One source with all its harmonics, measured at its fundamental.
struct FoldedSource {
  double frequency = 0;
  std::uint32_t trial = 0;
  /// Of its best boxcar: the S/N, and in turns the width and the centre's delay after the look's middle.
  double sigma = 0;
  double duty = 0;
  double phase = 0;
  /// How much better a boxcar of half a turn does than one of a quarter.
  double broadness = 0;
  /// The Gaussian deviation that is as unlikely as the score by which it was found. 0 if it was under the bar.
  double score = 0;
  /// As in Profile. The parts are in the order of the channels.
  std::vector<std::vector<float>> by_time{};
  std::vector<std::vector<float>> by_part{};
};

/// A search of the span so far.
struct PeriodLook {
  /// The span's first sample, as in BankJob, and how many of its frames had come.
  std::int64_t first_sample = 0;
  std::uint32_t frames = 0;
  /// The cells [first, end) of the span hold all that are not missing, which are `valid`.
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  std::uint32_t valid = 0;
  std::vector<FoldedSource> sources{};
  /// Scores that no source explains, and that were not followed up.
  std::uint64_t skipped = 0;

  [[nodiscard]] std::uint32_t middle() const { return first + (end - first) / 2; }
};

struct PeriodResults : ChainResults {
  std::optional<PeriodLook> look{};
  /// In place of a look, where they are not sifted, as in a rehearsal.
  std::span<const std::uint32_t> scores{};
};

struct PeriodBank final : Chain {
  /// Its spectra are cells, and its trees have one level. One channel is stored as it is, without a plane.
  LineBank lines{};
  /// The spectra in a cell.
  std::uint32_t average = 1;
  bool excises = true;
  std::uint32_t span_frames = 1;
  /// An unfinished span is searched too, after every so many frames.
  std::uint32_t look_frames = 1;

  /// [trial][part]. The store's rows are those of each tree in turn.
  std::vector<StoredPart> parts{};
  std::uint32_t stored_rows = 0;

  /// Cleaning takes out what is slower than kRobustBlock to this power.
  std::uint32_t baseline_levels = 1;
  /// Of the transform. For harmonic sums it is at least twice the span.
  std::uint32_t points = 0;
  std::array<HarmonicStage, kHarmonicStages> stages{};
  std::vector<FoldRung> rungs{};
  std::uint32_t score_count = 0;
  /// The Gaussian deviation that all bars are as unlikely as.
  double bar_sigma = 0;
  double least_frequency = 0;
  double most_frequency = 0;
  /// The range is that of one known source, which is folded however weak it is.
  bool follows = false;
  /// What the mains are told by.
  double cells_per_s = 1;

  /// Processes may share the trials. Each scores some, and one sifts the scores of all, by each span's first sample.
  std::uint32_t first_scored = 0;
  std::uint32_t end_scored = kMostScoredTrials;
  bool sifts = true;
  std::map<std::int64_t, std::vector<GivenScore>> given_scores{};

  [[nodiscard]] std::uint32_t span_cells() const { return span_frames * lines.cells; }
  [[nodiscard]] bool has_planes() const { return lines.channels > 1; }
  [[nodiscard]] std::uint32_t part_count() const { return std::min(lines.channels, kLineParts); }
  [[nodiscard]] std::span<const StoredPart> parts_of(std::uint32_t trial) const {
    return std::span(parts).subspan(std::size_t{trial} * part_count(), part_count());
  }
  [[nodiscard]] float series_limit() const { return excises ? kSeriesLimit : kNoLimit; }
  /// An empty stage ends at 0.
  [[nodiscard]] std::uint32_t last_top() const { return std::ranges::max(stages, {}, &HarmonicStage::end).end; }
  [[nodiscard]] bool sums_harmonics() const { return last_top() > 0; }
  /// In one span of one trial.
  [[nodiscard]] double folded_cells() const;
  /// The store's rows are rings. A span stays whole while the job that ends it and the next one run.
  [[nodiscard]] std::size_t store_length(std::uint32_t max_frames) const {
    return std::size_t{span_frames + 2 * max_frames} * lines.cells;
  }
  /// The bank that makes the planes, from spectra that are one job's cells.
  [[nodiscard]] BankPlan plane_bank(std::uint32_t max_frames) const;
  /// Fills in `parts`, once the trees are grown.
  void list_parts();

  [[nodiscard]] std::vector<Needs> operations(const Geometry& geometry) const override;
  [[nodiscard]] const char* method() const override { return "tree and folds"; }
  [[nodiscard]] double work_per_frame() const override;
  [[nodiscard]] const char* work_unit() const override { return "folded cells"; }
  [[nodiscard]] std::unique_ptr<HostChain> on_host(const HostChainSetup& setup) const override;
  [[nodiscard]] float test_leniency() const override { return 8; }
  void digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const override;
};

/// For each row of a tree that is stored, how many cells its stretch has before those that are kept.
std::vector<std::uint32_t> stored_extras(const LineTree& tree, std::uint32_t channels);

/// The least even length of 2s, 3s and 5s that a transform is fast at.
std::uint32_t fast_length(double least);

/// Where a job's frames go in the store, and what it searches. A rehearsal searches its first frame, for its last trial
/// and the first fold of each rung.
struct StoreJob {
  std::uint32_t first_cell = 0;
  /// With `first_sample` and `frames` alone.
  std::optional<PeriodLook> look{};
  std::uint32_t span_first_cell = 0;
  std::uint32_t first_trial = 0;
  std::uint32_t end_trial = 0;
};

/// Counts frames since a restart, which is always at the start of a span.
class StoreCursor {
 public:
  StoreJob advance(const BankPlan& bank, const BankJob& job);

 private:
  std::int64_t frames_ = 0;
};

}  // namespace dechirp
