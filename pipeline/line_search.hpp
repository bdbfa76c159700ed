#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/operations/line_bank.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Makes detections of the peaks of a bank of lines, for one epoch. It leaves their search, kind, epoch and times
/// unset, and appends them strongest first.
class LineDetector {
 public:
  virtual ~LineDetector() = default;

  /// A span is one frame, and its `place` counts the frames of `results`. `peaks` are its own, by tree, trial and cell.
  virtual void read(const Span& span, std::span<const LinePeak> peaks, const LineResults& results,
                    std::vector<Detection>& found) = 0;
  /// Decides all that is still open.
  virtual void flush(std::vector<Detection>& /*found*/) {}
};

/// What a kind of search knows of its bank of lines, once it has outlined one.
class LineSearch {
 public:
  virtual ~LineSearch() = default;

  /// Grows the trees of `lines`, a copy of the plan's, and sets their thresholds and the masks.
  virtual void tabulate(SearchPlan& plan, LineBank& lines) const = 0;
  /// All must outlive it. It keeps up the status' `peaks_overflowed` and `sensitivity_loss_db`.
  [[nodiscard]] virtual std::unique_ptr<LineDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                               SearchStatus& status) const = 0;
  /// For `dechirp plan`: headings, and what stands after each.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const = 0;
};

}  // namespace dechirp
