#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/operations/chain.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

class TrialSharing;

/// Makes detections of a chain's results, for one epoch. It leaves their search, kind, epoch and times unset, and
/// appends them strongest first.
class ChainDetector {
 public:
  virtual ~ChainDetector() = default;

  /// Gives it the results that the next spans come from, which last until those are read. A span of several frames
  /// may not end in them.
  virtual void begin_job(const ChainResults& results) = 0;
  /// A span's `place`, which counts the job's frames, and its shares are those of its last frame.
  virtual void read(const Span& span, std::vector<Detection>& found) = 0;
  /// Decides all that is still open.
  virtual void flush(std::vector<Detection>& /*found*/) {}
};

/// What a kind of search knows of its chain, once it has outlined one.
class ChainSearch {
 public:
  virtual ~ChainSearch() = default;

  /// Fills in the chain's tables, thresholds and masks.
  virtual void tabulate(SearchPlan& plan) const = 0;
  /// All must outlive it. It keeps up the status' `sensitivity_loss_db`.
  [[nodiscard]] virtual std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                                SearchStatus& status) const = 0;
  /// For `dechirp plan`: headings, and what stands after each.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const = 0;
  /// Where a detection's index is its signal's start, and it is published at the end: the most input samples between
  /// the two. Its dump then holds its whole extent. Otherwise 0.
  [[nodiscard]] virtual std::int64_t longest_signal_samples(const SearchPlan& /*plan*/) const { return 0; }
  /// A sentence that says how to make it need less memory.
  [[nodiscard]] virtual std::string memory_advice(const SearchPlan& plan) const = 0;
  /// Whether its detector publishes arrays when the search has `power`.
  [[nodiscard]] virtual bool has_power_arrays() const { return false; }
  /// The input samples before a span that can still affect what its detector decides there. Shards overlap by that.
  [[nodiscard]] virtual double memory_samples(const SearchPlan& /*plan*/) const { return 0; }
  /// Null if it can be cut in time alone. It lasts as long as the program.
  [[nodiscard]] virtual const TrialSharing* trial_sharing() const { return nullptr; }
};

}  // namespace dechirp
