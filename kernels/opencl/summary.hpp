#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "kernels/backend.hpp"

namespace dechirp::opencl {

// A job's small results share one buffer of 32-bit words, so that one read fetches them:
//
//   | each stream's clipped samples | for each bank: frame reports, counts, the first peaks |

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
  std::uint32_t words_ = 0;
};

template <class T>
std::span<const T> summary_values(const std::byte* summary, std::uint32_t word, std::size_t count) {
  return {reinterpret_cast<const T*>(summary + word * sizeof(std::uint32_t)), count};
}

/// Counts in the summary. They are never cleared, which would take a launch, so each slot remembers where they stood.
template <class Count>
class SummaryCounts {
 public:
  SummaryCounts(SummaryLayout& layout, std::size_t size) : first_word_(layout.reserve<Count>(size)) {
    before_.fill(std::vector<Count>(size));
  }

  [[nodiscard]] std::uint32_t first_word() const { return first_word_; }
  /// What the slot's job added to the counts [first, first + size). Ask once.
  std::uint64_t take(std::size_t slot, const std::byte* summary, std::size_t first, std::size_t size = 1) {
    std::uint64_t added = 0;
    for (std::size_t i = first; i < first + size; ++i) {
      Count now = 0;
      std::memcpy(&now, summary + first_word_ * sizeof(std::uint32_t) + i * sizeof now, sizeof now);
      added += now - std::exchange(before_[slot][i], now);
    }
    return added;
  }

 private:
  std::uint32_t first_word_;
  std::array<std::vector<Count>, Backend::kSlots> before_;
};

}  // namespace dechirp::opencl
