#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/operations/line_bank.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/span_reader.hpp"

namespace dechirp {

/// Makes detections of the peaks of a bank of lines, for one epoch. It leaves their search, kind, epoch and times
/// unset, and appends them strongest first.
class LineDetector {
 public:
  virtual ~LineDetector() = default;

  /// A span is one frame, and its `place` counts the frames of `results`. Peaks of other frames have been read before.
  virtual void read(const Span& span, std::span<const LinePeak> peaks, const LineResults& results,
                    std::vector<Detection>& found) = 0;
  /// Decides all that is still open.
  virtual void flush(std::vector<Detection>& /*found*/) {}
  /// How far the noise that it works against has lately been over that of a clean band.
  [[nodiscard]] virtual double loss_db() const { return 0; }
};

/// What a kind of search knows of its bank of lines, once it has outlined one.
class LineSearch {
 public:
  virtual ~LineSearch() = default;

  /// Grows the trees of `lines`, a copy of the plan's, and sets their thresholds and the masks.
  virtual void tabulate(SearchPlan& plan, LineBank& lines) const = 0;
  /// The plan must outlive it.
  [[nodiscard]] virtual std::unique_ptr<LineDetector> detector(const SearchPlan& plan,
                                                               const EpochContext& context) const = 0;
  /// For `dechirp plan`: headings, and what stands after each.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const = 0;
};

}  // namespace dechirp
