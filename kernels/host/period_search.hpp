#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/host/period_loops.hpp"
#include "kernels/host/whitening.hpp"

namespace dechirp {

/// The part of one trial's search that a task does: every `step`th fold from `first` on. The first has the harmonics.
struct PeriodTask {
  std::uint32_t trial = 0;
  std::uint32_t first = 0;
  std::uint32_t step = 1;
  /// Above 1 for a rehearsal.
  float leniency = 1;
};

/// Scores the trial periods of a series, with one thread's scratch. The bank and the transform must outlive it.
class PeriodSearch {
 public:
  PeriodSearch(const PeriodBank& bank, const RealFft& fft, PeriodLoops loops);

  /// Where the span's cells go before each search.
  std::span<float> series();
  /// Threads may raise the same scores at a time.
  void search(const PeriodTask& task, std::span<std::uint32_t> scores);

 private:
  void whiten();
  void sum_harmonics(const PeriodTask& task, std::span<std::uint32_t> scores);
  /// Returns the factor that it took the cells by.
  float quantise(const FoldRung& rung);
  void fold(const FastFold& fold, float scale, const PeriodTask& task, std::span<std::uint32_t> scores);
  /// The first is for a node of more than four rows, and the second for the others.
  void fold_node(const FastFold& fold, std::uint32_t depth, std::uint32_t node);
  void fold_few_rows(const FastFold& fold, std::uint32_t depth, std::uint32_t first, std::uint32_t rows);
  [[nodiscard]] FoldCell* row_at(const FastFold& fold, std::uint32_t depth, std::uint32_t row);
  template <class Take>
  void merge(const FastFold& fold, std::uint32_t depth, std::uint32_t node, Take take);

  const PeriodBank& bank_;
  const RealFft& fft_;
  PeriodLoops loops_;
  Whitener whitener_;
  AlignedVector<float> series_;
  AlignedVector<Iq> spectrum_;
  AlignedVector<float> powers_;
  /// The depths of a fold's tree write to these in turn.
  std::array<AlignedVector<FoldCell>, 2> rows_;
  AlignedVector<FoldCell> cells_;
};

}  // namespace dechirp
