#pragma once

#include <memory>
#include <vector>

#include "pipeline/joining/joiner.hpp"
#include "pipeline/span_reader.hpp"

namespace dechirp {

/// Makes one search's signals, for one epoch, with the joiner that its kind gives.
class SignalStage {
 public:
  /// All must outlive it.
  SignalStage(const SearchPlan& plan, const EpochContext& context, SearchStatus& status);

  /// Takes what a DetectionStage does.
  void join(const std::vector<Detection>& detections, double settled_s);
  /// Gives the sink the signals that have ended or fallen due.
  void publish();

 private:
  /// Puts it in samples and in UTC, within its epoch.
  void place(Signal& signal) const;

  const SearchPlan& plan_;
  EpochContext context_;
  std::shared_ptr<Joiner> joiner_;
  SignalReports reports_;
  std::vector<const Detection*> unvetoed_;
  bool has_ended_ = false;
};

}  // namespace dechirp
