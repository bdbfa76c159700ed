#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "kernels/plan.hpp"

namespace dechirp::opencl {

// A job's small results share one buffer of 32-bit words, so that one read fetches them:
//
//   | clipped samples | for each bank: frame reports, counts of peaks, the first peaks |
//
// Counts are never cleared, which would take a launch. Each slot remembers where they stood after its last job.

/// Hands out places in the summary.
class SummaryLayout {
 public:
  explicit SummaryLayout(const BackendPlan& plan)
      : peaks_per_bank_(kPeaks /
                        std::max<std::size_t>(1, std::ranges::count(plan.banks, false, &BankPlan::returns_rows))) {}

  /// More than this many need a second read.
  [[nodiscard]] std::uint32_t peaks_per_bank() const { return peaks_per_bank_; }
  /// Room for `count` values; returns its first word.
  template <class T>
  std::uint32_t reserve(std::size_t count) {
    return std::exchange(words_, words_ + count * sizeof(T) / sizeof(std::uint32_t));
  }
  [[nodiscard]] std::size_t words() const { return words_; }

 private:
  /// Reading these takes about a microsecond.
  static constexpr std::size_t kPeaks = 1280;

  std::uint32_t peaks_per_bank_;
  std::uint32_t words_ = 1;
};

template <class T>
std::span<const T> summary_values(const std::byte* summary, std::uint32_t word, std::size_t count) {
  return {reinterpret_cast<const T*>(summary + word * sizeof(std::uint32_t)), count};
}

}  // namespace dechirp::opencl
