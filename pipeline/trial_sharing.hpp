#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "kernels/operations/chain.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// What some consecutive groups of a chain's trials found in one span, in the chain's own layout.
struct TrialResults {
  std::uint32_t first_group = 0;
  std::vector<std::uint32_t> words{};
};

/// For each span, what every share found there.
using ResultsBySpan = std::map<std::int64_t, std::vector<TrialResults>>;

/// How a circular chain's trials are shared among processes. They come in groups, whose results do not depend on each
/// other. Those of all groups are joined before the detector sees them, so it decides as in one process.
class TrialSharing {
 public:
  virtual ~TrialSharing() = default;

  /// For each group of an outlined plan, in any unit.
  [[nodiscard]] virtual std::vector<double> work(const SearchPlan& plan) const = 0;
  /// Leaves a tabulated plan's chain with the groups [first, end).
  virtual void narrow(SearchPlan& plan, std::uint32_t first, std::uint32_t end) const = 0;
  /// Of the span that ends with the frame at that place in the job.
  [[nodiscard]] virtual std::vector<std::uint32_t> save(const ChainResults& results, std::uint32_t place) const = 0;

  /// A chain has one of the two ways to join that follow. Both throw std::out_of_range for impossible words.
  [[nodiscard]] virtual bool needs_samples() const { return false; }
  /// Without samples: what the whole chain gives for a job of that one frame.
  [[nodiscard]] virtual std::shared_ptr<const ChainResults> join(const SearchPlan& /*plan*/,
                                                                 std::span<const TrialResults> /*shares*/) const {
    return nullptr;
  }
  /// With them: has a tabulated plan's chain take these results in place of searching its trials.
  virtual void preload(SearchPlan& /*plan*/, const ResultsBySpan& /*spans*/) const {}
};

template <class Record>
inline constexpr std::size_t kWordsIn = sizeof(Record) / sizeof(std::uint32_t);

/// For records of 32-bit members.
template <class Record>
void append_words(const Record& record, std::vector<std::uint32_t>& words) {
  static_assert(std::is_trivially_copyable_v<Record> && alignof(Record) == alignof(std::uint32_t));
  words.resize(words.size() + kWordsIn<Record>);
  std::memcpy(&words[words.size() - kWordsIn<Record>], &record, sizeof record);
}

/// Takes one off the front.
template <class Record>
Record take_words(std::span<const std::uint32_t>& words) {
  if (words.size() < kWordsIn<Record>) throw std::out_of_range("a record is cut short");
  Record record{};
  std::memcpy(static_cast<void*>(&record), words.data(), sizeof record);
  words = words.subspan(kWordsIn<Record>);
  return record;
}

}  // namespace dechirp
