#pragma once

#include <string>
#include <vector>

#include "pipeline/planning/machine_memory.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// The host's memory at its fullest, in bytes. The CPU's buffers count whenever the CPU may have to search.
struct MemoryEstimate {
  /// For each bank, its plan and buffers.
  std::vector<double> banks{};
  /// Samples that wait, or are kept.
  double history = 0;
  /// The rings and scratch that banks share, and the self-test of the largest.
  double shared = 0;

  [[nodiscard]] double total() const;
};

/// The searches' outlines are enough.
MemoryEstimate estimate_memory(const Settings& settings, const std::vector<SearchPlan>& searches);

/// Throws InputError, naming the largest part and how to shrink it, if the estimate is over the limit.
void check_memory(const Settings& settings, const std::vector<SearchPlan>& searches, const MemoryLimit& limit);

/// Such as "12.3 GB".
std::string show_bytes(double bytes);

}  // namespace dechirp
