#include "kernels/host/period_search.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/outliers.hpp"
#include "kernels/host/widest_vectors.hpp"

// The fast folding algorithm as a tree. Node k of depth d has the rows from k * rows / 4^d on, and keeps in their place
// their sums for each slide from 0 to one less than their number. Each is four such sums of the next depth, turned.
namespace dechirp {
namespace {

constexpr std::array<FoldCell, fold_stride(kMostFoldBins)> kNoRow{};
/// Their sums stay in the nearest cache.
constexpr std::uint32_t kTopsAtOnce = 1024;
constexpr std::uint32_t kSlidesAtOnce = 16;

/// What a row's delay grows by with each slide of a node of that many rows, in 2^-32 bins.
constexpr std::uint64_t slope_unit(std::uint32_t rows) { return 0xFFFFFFFFU / std::max(rows - 1, 1U); }
constexpr std::uint64_t kHalfBin = 0x80000000U;

/// [rows][slide][row]
constexpr auto kFewRowShifts = [] {
  std::array<std::array<std::array<std::uint32_t, 4>, 4>, 5> shifts{};
  for (std::uint32_t rows = 2; rows <= 4; ++rows) {
    for (std::uint32_t slide = 0; slide < rows; ++slide) {
      for (std::uint32_t row = 0; row < rows; ++row)
        shifts[rows][slide][row] = (slope_unit(rows) * slide * row + kHalfBin) >> 32U;
    }
  }
  return shifts;
}();

template <class Number>
FoldCell saturated(Number value) {
  constexpr Number kLargest = std::numeric_limits<FoldCell>::max();
  return static_cast<FoldCell>(std::clamp<Number>(value, -kLargest - 1, kLargest));
}

void add_turned_plainly(std::span<const FoldTerms> all, std::uint32_t bins, FoldCell* sums) {
  for (const FoldTerms& terms : all) {
    for (std::uint32_t j = 0; j < fold_stride(bins); ++j) {
      const auto term = [&](std::size_t t) { return terms.rows[t][(j + terms.shifts[t]) % bins]; };
      *sums++ = saturated(saturated(term(0) + term(1)) + saturated(term(2) + term(3)));
    }
  }
}

/// Whole runs spill into the next row, which has yet to be made.
DECHIRP_WIDEST_VECTORS void repeat_to_stride(const FoldCell* cells, std::uint32_t bins, FoldCell* row) {
  const std::uint32_t stride = fold_stride(bins);
  for (std::uint32_t start = 0; start < stride; start += bins) {
    for (std::uint32_t j = 0; j < std::min(bins, stride - start); j += kFoldRun)
      std::memcpy(row + start + j, cells + j, kFoldRun * sizeof(FoldCell));
  }
}

bool may_pass_plainly(const FoldCell* /*row*/, std::uint32_t /*bins*/, const FoldCell* /*bars*/) { return true; }

/// The largest of a row's boxcars, each times its gain.
float best_boxcar(const FoldCell* row, const FastFold& fold) {
  std::array<std::int32_t, kMostFoldBins> sums{};
  float best = 0;
  for (std::uint32_t w = 0, width = 0; w < kFoldWidths.size(); ++w) {
    for (; width < kFoldWidths[w]; ++width) {
      for (std::uint32_t j = 0; j < fold.bins; ++j) sums[j] += row[j + width];
    }
    std::int32_t largest = 0;
    for (std::uint32_t j = 0; j < fold.bins; ++j) largest = std::max(largest, sums[j]);
    best = std::max(best, static_cast<float>(largest) * fold.gains[w]);
  }
  return best;
}

void add_stretched_plainly(const float* powers, std::uint32_t step, std::size_t count, float* sums) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += powers[(i * step + kMostHarmonics / 2) / kMostHarmonics];
}

void raise_score(std::span<std::uint32_t> scores, std::uint32_t period, float ratio, std::uint32_t trial) {
  const std::uint32_t word = PeriodScore{ratio, trial, period % kScorePeriods}.packed();
  const std::atomic_ref score(scores[period / kScorePeriods]);
  for (std::uint32_t old = score.load(); old < word && !score.compare_exchange_weak(old, word);) {
  }
}

std::uint32_t node_start(const FastFold& fold, std::uint32_t depth, std::uint32_t node) {
  return std::uint64_t{node} * fold.rows >> 2 * depth;
}

}  // namespace

PeriodLoops plain_period_loops() { return {add_turned_plainly, may_pass_plainly, add_stretched_plainly}; }

PeriodSearch::PeriodSearch(const PeriodBank& bank, const RealFft& fft, PeriodLoops loops)
    : bank_(bank), fft_(fft), loops_(loops), whitener_(bank.span_cells(), bank.points) {}

/// Many threads never search, so each takes its scratch when it first does.
std::span<float> PeriodSearch::series() {
  if (series_.empty()) {
    series_.resize(bank_.points);
    spectrum_.resize(bank_.points / 2 + 1);
    if (bank_.sums_harmonics()) powers_.resize(spectrum_.size() + 2 * kMostHarmonics);
    std::size_t cells = 0;
    for (const FoldRung& rung : bank_.rungs) {
      for (const FastFold& fold : rung.folds) cells = std::max(cells, std::size_t{fold.rows} * fold_stride(fold.bins));
    }
    for (AlignedVector<FoldCell>& rows : rows_) rows.resize(cells + kFoldRun);
    if (cells > 0) cells_.resize(bank_.span_cells() + kFoldRun);
  }
  return std::span(series_).first(bank_.span_cells());
}

void PeriodSearch::whiten() {
  clean_series(series(), bank_.baseline_levels, bank_.series_limit());
  std::fill(series_.begin() + bank_.span_cells(), series_.end(), 0.0F);
  fft_.forward(series_.data(), spectrum_.data());
  whitener_.measure(spectrum_);
  whitener_.apply(spectrum_);
  const auto to_unit_cells = static_cast<float>(std::sqrt(bank_.span_cells()) / bank_.points);
  for (std::size_t k = 0; k < spectrum_.size(); ++k) {
    const float power = power_of(spectrum_[k]);
    const float factor = compression(power);
    spectrum_[k] *= factor * to_unit_cells;
    if (!powers_.empty()) powers_[k] = power * factor * factor;
  }
}

void PeriodSearch::sum_harmonics(const PeriodTask& task, std::span<std::uint32_t> scores) {
  const std::uint32_t last = (bank_.last_top() + kMostHarmonics - 1) / kMostHarmonics * kMostHarmonics;
  alignas(64) std::array<float, kTopsAtOnce> sums{};
  for (std::uint32_t first = 0; first < last; first += kTopsAtOnce) {
    const std::uint32_t end = std::min(first + kTopsAtOnce, last);
    sums.fill(0);
    for (std::uint32_t s = 0; s < kHarmonicStages; ++s) {
      // The even harmonics are the stage before's.
      for (std::uint32_t step = kMostHarmonics >> s; step <= kMostHarmonics; step += 2 * kMostHarmonics >> s)
        loops_.add_stretched(&powers_[std::size_t{first} / kMostHarmonics * step], step, end - first, sums.data());
      const HarmonicStage& stage = bank_.stages[s];
      const float gain = task.leniency / stage.bar;
      if (std::ranges::count_if(sums, [gain](float sum) { return sum * gain >= 1; }) == 0) continue;
      for (std::uint32_t top = std::max(first, stage.first); top < std::min(end, stage.end); ++top) {
        if (const float ratio = sums[top - first] * gain; ratio >= 1)
          raise_score(scores.subspan(stage.first_score), top - stage.first, ratio, task.trial);
      }
    }
  }
}

FoldCell* PeriodSearch::row_at(const FastFold& fold, std::uint32_t depth, std::uint32_t row) {
  return &rows_[depth % 2][std::size_t{row} * fold_stride(fold.bins)];
}

/// Calls `take` with the first of each few slides of a node, and their terms. Slopes are fractions of 2^32, as on a
/// device.
template <class Take>
void PeriodSearch::merge(const FastFold& fold, std::uint32_t depth, std::uint32_t node, Take take) {
  std::array<std::uint32_t, 5> starts{};
  for (std::uint32_t q = 0; q < starts.size(); ++q) starts[q] = node_start(fold, depth + 1, 4 * node + q);
  const std::uint32_t bins = fold.bins;
  for (std::uint32_t q = 0; q < 4; ++q) {
    const std::uint32_t own_rows = starts[q + 1] - starts[q];
    if (own_rows > 4) {
      fold_node(fold, depth + 1, 4 * node + q);
    } else if (own_rows > 0) {
      fold_few_rows(fold, depth + 1, starts[q], own_rows);
    }
  }
  const std::uint32_t rows = starts[4] - starts[0];
  const std::uint64_t unit = slope_unit(rows);
  const std::uint32_t end = depth == 0 ? fold.end_slide : rows;
  std::array<FoldTerms, kSlidesAtOnce> terms;
  for (std::uint32_t first = depth == 0 ? fold.first_slide : 0; first < end; first += kSlidesAtOnce) {
    const std::span<FoldTerms> some = std::span(terms).first(std::min(kSlidesAtOnce, end - first));
    for (std::uint32_t q = 0; q < 4; ++q) {
      const bool is_empty = starts[q] == starts[q + 1];
      const FoldCell* const part = is_empty ? kNoRow.data() : row_at(fold, depth + 1, starts[q]);
      const std::size_t stride = is_empty ? 0 : fold_stride(bins);
      // The delays of the part's first and last rows, rounded, grow by these with each slide.
      const std::uint64_t first_step = unit * (starts[q] - starts[0]);
      const std::uint64_t last_step = unit * (starts[q + 1] - 1 - starts[0]);
      std::uint64_t first_delay = first * first_step + kHalfBin;
      std::uint64_t last_delay = first * last_step + kHalfBin;
      for (FoldTerms& one : some) {
        const auto shift = static_cast<std::uint32_t>(first_delay >> 32U);
        one.rows[q] = part + ((last_delay >> 32U) - shift) * stride;
        one.shifts[q] = shift < bins ? shift : shift % bins;
        first_delay += first_step;
        last_delay += last_step;
      }
    }
    take(first, some);
  }
}

void PeriodSearch::fold_node(const FastFold& fold, std::uint32_t depth, std::uint32_t node) {
  const std::uint32_t first_row = node_start(fold, depth, node);
  merge(fold, depth, node, [&](std::uint32_t first, std::span<const FoldTerms> terms) {
    loops_.add_turned(terms, fold.bins, row_at(fold, depth, first_row + first));
  });
}

/// Most nodes are these, and working out their terms in general would take longer than adding them.
void PeriodSearch::fold_few_rows(const FastFold& fold, std::uint32_t depth, std::uint32_t first, std::uint32_t rows) {
  const auto cells_of = [&](std::uint32_t row) { return &cells_[std::size_t{first + row} * fold.bins]; };
  if (rows == 1) return repeat_to_stride(cells_of(0), fold.bins, row_at(fold, depth, first));
  std::array<const FoldCell*, 4> own{kNoRow.data(), kNoRow.data(), kNoRow.data(), kNoRow.data()};
  for (std::uint32_t row = 0; row < rows; ++row) {
    FoldCell* const repeated = row_at(fold, depth + 1, first + row);
    repeat_to_stride(cells_of(row), fold.bins, repeated);
    own[row] = repeated;
  }
  const auto& shifts = kFewRowShifts[rows];
  const std::array<FoldTerms, 4> terms{{{own, shifts[0]}, {own, shifts[1]}, {own, shifts[2]}, {own, shifts[3]}}};
  loops_.add_turned(std::span(terms).first(rows), fold.bins, row_at(fold, depth, first));
}

/// Rounding then adds a hundredth to the variance with the most rows, and far less with fewer.
float PeriodSearch::quantise(const FoldRung& rung) {
  constexpr float kStepsInDeviation = 512;
  const float scale = kStepsInDeviation / std::sqrt(static_cast<float>(rung.folds.front().rows));
  for (std::size_t i = 0; i < bank_.span_cells() >> rung.level; ++i)
    cells_[i] = saturated(series_[i] * scale + std::copysign(0.5F, series_[i]));
  return scale;
}

void PeriodSearch::fold(const FastFold& fold, float scale, const PeriodTask& task, std::span<std::uint32_t> scores) {
  const float gain = task.leniency / scale;
  std::array<FoldCell, kFoldWidths.size()> bars{};
  for (std::size_t w = 0; w < bars.size(); ++w)
    bars[w] = fold.gains[w] > 0 ? saturated(1 / (gain * fold.gains[w])) - 1 : std::numeric_limits<FoldCell>::max();
  alignas(64) std::array<FoldCell, std::size_t{kSlidesAtOnce} * fold_stride(kMostFoldBins)> rows;
  merge(fold, 0, 0, [&](std::uint32_t first, std::span<const FoldTerms> terms) {
    loops_.add_turned(terms, fold.bins, rows.data());
    for (std::uint32_t i = 0; i < terms.size(); ++i) {
      const FoldCell* const row = &rows[std::size_t{i} * fold_stride(fold.bins)];
      if (!loops_.may_pass(row, fold.bins, bars.data())) continue;
      if (const float ratio = gain * best_boxcar(row, fold); ratio >= 1)
        raise_score(scores.subspan(fold.first_score), first + i - fold.first_slide, ratio, task.trial);
    }
  });
}

void PeriodSearch::search(const PeriodTask& task, std::span<std::uint32_t> scores) {
  constexpr auto kKeepsVariance = static_cast<float>(1 / std::numbers::sqrt2);
  whiten();
  if (task.first == 0) sum_harmonics(task, scores);
  if (bank_.rungs.empty()) return;
  fft_.inverse(spectrum_.data(), series_.data());
  std::uint32_t level = 0;
  for (const FoldRung& rung : bank_.rungs) {
    for (; level < rung.level; ++level) {
      for (std::size_t i = 0; i < bank_.span_cells() >> (level + 1); ++i)
        series_[i] = (series_[2 * i] + series_[2 * i + 1]) * kKeepsVariance;
    }
    const float scale = quantise(rung);
    const std::size_t end = task.leniency > 1 ? 1 : rung.folds.size();
    for (std::size_t f = task.first; f < end; f += task.step) fold(rung.folds[f], scale, task, scores);
  }
}

}  // namespace dechirp
