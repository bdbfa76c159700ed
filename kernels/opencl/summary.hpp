#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace dechirp::opencl {

// A job's small results share one buffer of 32-bit words, so that one read fetches them:
//
//   | clipped samples | for each bank: frame reports, counts of peaks, the first peaks |
//
// Counts are never cleared, which would take a launch. Each slot remembers where they stood after its last job.

/// Hands out places in the summary.
class SummaryLayout {
 public:
  /// Room for `count` values; returns its first word.
  template <class T>
  std::uint32_t reserve(std::size_t count) {
    return std::exchange(words_, words_ + count * sizeof(T) / sizeof(std::uint32_t));
  }
  [[nodiscard]] std::size_t words() const { return words_; }

 private:
  std::uint32_t words_ = 1;
};

template <class T>
std::span<const T> summary_values(const std::byte* summary, std::uint32_t word, std::size_t count) {
  return {reinterpret_cast<const T*>(summary + word * sizeof(std::uint32_t)), count};
}

}  // namespace dechirp::opencl
