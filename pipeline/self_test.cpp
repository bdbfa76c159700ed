#include "pipeline/self_test.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/host/peak_finder.hpp"
#include "kernels/reference/reference.hpp"
#include "pipeline/self_test_chain.hpp"
#include "pipeline/self_test_run.hpp"

namespace dechirp {
namespace {

/// Of a power, or of the noise's if that is more: 0.02 dB, far above rounding and far below what a search would notice.
constexpr double kSelfTestTolerance = 5e-3;
/// Rounding may tip a decision to blank or to keep a peak, but not in this many draws of the noise running.
constexpr std::uint32_t kSelfTestDraws = 3;

/// A step, and how it differs from the reference.
class Disagreement : public std::runtime_error {
 public:
  Disagreement(std::string_view step, const std::string& how) : runtime_error(fmt::format("{}: {}", step, how)) {}
};

/// The reference's rows, whatever the bank itself returns.
ExerciseResults reference_results(const BackendPlan& plan, std::size_t bank, const Exercise& exercise) {
  BackendPlan alone{plan.input, {plan.banks[bank]}};
  BankPlan& rows = alone.banks.front();
  rows.boxcars.clear();
  // Its rings and frames need only hold the exercise.
  rows.max_frames = exercise.job_frames;
  const std::uint32_t hops = (exercise.job_frames - 1) * rows.hop * (rows.tuner ? rows.tuner->decimation : 1);
  alone.input.slot_samples = std::max(hops, 4096U);
  return run_exercise(*make_reference_backend(alone), alone, 0, exercise, {});
}

/// Thresholds that a few windows of each width reach in each row, and that lie between the sums of two windows.
std::vector<Boxcar> boxcars_for_noise(const BankPlan& bank, std::span<const float> rows, double cell_powers) {
  std::vector<Boxcar> boxcars = bank.boxcars;
  for (Boxcar& boxcar : boxcars) {
    std::vector<float> sums;
    for (std::size_t row = 0; row < rows.size(); row += bank.cells) {
      for (std::size_t cell = row; cell + boxcar.width <= row + bank.cells; cell += boxcar.width) {
        sums.push_back(std::accumulate(&rows[cell], &rows[cell] + boxcar.width, 0.0F));
      }
    }
    sums.resize(std::max<std::size_t>(sums.size(), 2));
    const std::size_t passing = std::min(2 * rows.size() / bank.cells, sums.size() / 2);
    std::ranges::partial_sort(sums, sums.begin() + passing + 1, std::greater{});
    // The peak rule ranks no sum that is under the mean of noise.
    boxcar.threshold =
        std::max<double>(std::midpoint(sums[passing - 1], sums[passing]), 1.01 * boxcar.width * cell_powers);
  }
  return boxcars;
}

/// Compares one exercise's results with the reference's. Its members throw Disagreement.
class Examiner {
 public:
  Examiner(const BankPlan& bank, std::uint32_t channels, const Rehearsal& rehearsal, const ExerciseResults& expected)
      : bank_(bank),
        channels_(channels),
        boxcars_(rehearsal.boxcars),
        expected_(expected),
        mean_cell_(std::accumulate(expected.rows.begin(), expected.rows.end(), 0.0) / expected.rows.size()),
        front_end_(bank.tuner ? "unpacking or tuning" : "unpacking"),
        transform_(fmt::format("{}{}the transform", bank.tuner ? "tuning or " : "",
                               bank.conditioning ? "conditioning or " : "")) {
    for (const TrialBlock& block : rehearsal.trials) {
      for (std::uint32_t i = 0; i < block.count; ++i) trials_.push_back(block.first + i);
    }
  }

  void examine(const ExerciseResults& actual) const {
    if (actual.clipped_samples != expected_.clipped_samples) {
      differ("unpacking", "the count of clipped samples", actual.clipped_samples, expected_.clipped_samples);
    }
    if (!examine_frames(actual.frames)) return;
    if (bank_.returns_rows()) return examine_rows(actual.rows);
    examine_peaks(actual.peaks);
  }

 private:
  [[noreturn]] static void differ(std::string_view step, std::string_view what, double actual, double expected) {
    throw Disagreement(step, fmt::format("{} is {:.6g}, and the reference has {:.6g}", what, actual, expected));
  }

  [[nodiscard]] bool is_near(double actual, double expected) const {
    return std::abs(actual - expected) <= kSelfTestTolerance * std::max(expected, mean_cell_);
  }

  /// Returns false if rounding has tipped a few decisions to blank, after which the rows may rightly differ. That is
  /// only believed among so many decisions that another draw would fare no better.
  [[nodiscard]] bool examine_frames(std::span<const FrameReport> frames) const {
    constexpr double kManyBlanked = 300;
    if (frames.size() != expected_.frames.size()) {
      differ("conditioning", "the count of frames", frames.size(), expected_.frames.size());
    }
    const auto blanked_in = [](const FrameReport& frame) {
      return frame.blanked_samples + static_cast<double>(frame.blanked_bins) / kKurtosisBins;
    };
    double blanked = 0;
    double tipped = 0;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const FrameReport& ours = frames[i];
      const FrameReport& theirs = expected_.frames[i];
      if (ours.valid_samples + ours.blanked_samples != theirs.valid_samples + theirs.blanked_samples) {
        differ(front_end_, "a frame's count of valid samples", ours.valid_samples, theirs.valid_samples);
      }
      blanked += blanked_in(theirs);
      tipped += std::abs(blanked_in(ours) - blanked_in(theirs));
      if (tipped == 0 && !(std::abs(ours.evidence - theirs.evidence) <= kSelfTestTolerance * (1 + theirs.evidence))) {
        differ("conditioning", "the noise estimate's count of frames", ours.evidence, theirs.evidence);
      }
    }
    if (tipped > std::floor(blanked / kManyBlanked)) {
      throw Disagreement(
          bank_.tuner ? "tuning or conditioning" : "conditioning",
          fmt::format("it blanked {} samples or channels more or fewer than the reference's {}", tipped, blanked));
    }
    return tipped == 0;
  }

  void examine_rows(std::span<const float> rows) const {
    if (rows.size() != expected_.rows.size())
      differ(transform_, "the count of cells", rows.size(), expected_.rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (is_near(rows[i], expected_.rows[i])) continue;
      differ(transform_, fmt::format("cell {} of trial {}", i % bank_.cells, trials_[i / bank_.cells % trials_.size()]),
             rows[i], expected_.rows[i]);
    }
  }

  void examine_peaks(std::span<const Peak> peaks) const {
    const std::size_t rows = expected_.rows.size() / bank_.cells;
    std::vector<std::vector<Peak>> found(rows);
    for (const Peak& peak : peaks) {
      const auto trial = std::ranges::find(trials_, peak.trial);
      const std::size_t row = peak.span * trials_.size() + (trial - trials_.begin());
      if (trial == trials_.end() || row >= rows || std::size_t{peak.cell} + peak.width > bank_.cells) {
        throw Disagreement("the peak search", "a peak lies outside what was searched");
      }
      const float* cells = &expected_.rows[row * bank_.cells + peak.cell];
      const double sum = std::accumulate(cells, cells + peak.width, 0.0);
      if (!is_near(peak.sum, sum)) {
        differ(transform_, fmt::format("the peak at cell {} of trial {}", peak.cell, peak.trial), peak.sum, sum);
      }
      found[row].push_back(peak);
    }

    PeakFinder<float> finder(bank_, channels_);
    finder.use_boxcars(boxcars_);
    std::size_t wanted = 0;
    std::size_t unmatched = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      std::vector<Peak> expected;
      finder.find(std::span(expected_.rows).subspan(row * bank_.cells, bank_.cells), 0, 0, expected);
      for (const Peak& peak : expected) examine_twin(peak, found[row]);
      wanted += expected.size();
      unmatched += count_unmatched(expected, found[row]) + count_unmatched(found[row], expected);
    }
    if (10 * unmatched > wanted) {
      throw Disagreement(peaks.empty() ? transform_ + ", or the peak search" : "the peak search",
                         fmt::format("it found {} peaks and the reference {}, of which {} have no counterpart",
                                     peaks.size(), wanted, unmatched));
    }
  }

  void examine_twin(const Peak& expected, const std::vector<Peak>& found) const {
    for (const Peak& twin : found) {
      if (twin.cell != expected.cell || twin.width != expected.width) continue;
      const auto check = [&](const char* what, float Peak::*field) {
        if (!is_near(twin.*field, expected.*field)) differ("the peak search", what, twin.*field, expected.*field);
      };
      check("the reference window before a peak", &Peak::reference_before);
      check("the reference window after a peak", &Peak::reference_after);
      check("a peak's maximum", &Peak::maximum);
      if (!(std::abs(twin.centroid - expected.centroid) <= kSelfTestTolerance * twin.width)) {
        differ("the peak search", "a peak's centre", twin.centroid, expected.centroid);
      }
      if (twin.maximum_cell != expected.maximum_cell) continue;  // A tie, since the maxima agree.
      check("the cell before a maximum", &Peak::maximum_before);
      check("the cell after a maximum", &Peak::maximum_after);
    }
  }

  /// On a plateau rounding picks the summit, so a peak is known by its height. A full list may lack any.
  [[nodiscard]] std::size_t count_unmatched(const std::vector<Peak>& peaks, const std::vector<Peak>& others) const {
    if (others.size() == bank_.row_peaks) return 0;
    return std::ranges::count_if(peaks, [&](const Peak& peak) {
      return std::ranges::none_of(
          others, [&](const Peak& other) { return other.width == peak.width && is_near(other.sum, peak.sum); });
    });
  }

  const BankPlan& bank_;
  std::uint32_t channels_;
  std::span<const Boxcar> boxcars_;
  const ExerciseResults& expected_;
  double mean_cell_;
  /// What a difference may be blamed on.
  std::string front_end_;
  std::string transform_;
  std::vector<std::uint32_t> trials_;
};

void self_test_bank(Backend& backend, const BackendPlan& plan, std::size_t index, std::chrono::milliseconds patience) {
  const BankPlan& bank = plan.banks[index];
  const std::uint32_t channels = plan.input.channels;
  for (Exercise exercise = design_exercise(plan.input, bank);; ++exercise.seed) {
    const ExerciseResults expected = reference_results(plan, index, exercise);
    const double cell_powers = std::min(exercise.frames, bank.integrate) * channels;
    exercise.rehearsal.boxcars = boxcars_for_noise(bank, expected.rows, cell_powers);
    try {
      return Examiner(bank, channels, exercise.rehearsal, expected)
          .examine(run_exercise(backend, plan, index, exercise, patience));
    } catch (const Disagreement& disagreement) {
      if (exercise.seed == kSelfTestDraws)
        throw BackendError(std::string("a wrong answer from ") + disagreement.what());
    }
  }
}

}  // namespace

void self_test(Backend& backend, const BackendPlan& plan, std::chrono::milliseconds patience) {
  for (std::size_t bank = 0; bank < plan.banks.size(); ++bank) {
    try {
      (plan.banks[bank].chain ? self_test_chain : self_test_bank)(backend, plan, bank, patience);
    } catch (const BackendError& error) {
      throw BackendError(fmt::format("the self-test of {} ({}, on \"{}\") failed: {}", plan.banks[bank].name,
                                     backend.method(bank), backend.device(), error.what()));
    }
  }
}

}  // namespace dechirp
