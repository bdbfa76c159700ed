#pragma once

#include <memory>

#include "pipeline/planning/chances.hpp"
#include "pipeline/planning/steps.hpp"
#include "pipeline/post/signal_model.hpp"

namespace dechirp {

/// All that the pipeline knows of a kind of search. One holds the keys of one [[search]] that belong to its kind, and
/// is asked for these in order. Any of them may `refuse` the plan.
class Search {
 public:
  virtual ~Search() = default;

  [[nodiscard]] virtual bool takes(const Stream& stream) const { return !stream.spectra; }
  /// Whether retuning the radio changes its arithmetic, and not only its labels.
  [[nodiscard]] virtual bool depends_on_center() const { return false; }
  /// Chooses the frames, the trials and the boxcars' widths. Quick and small, whatever is asked for.
  virtual void outline(SearchPlan& plan) const = 0;
  /// Fills in the trials' tables, which have a value for each point of a frame.
  virtual void tabulate(SearchPlan& /*plan*/) const {}
  /// How many independent chances noise gets, from which the thresholds follow.
  [[nodiscard]] virtual Chances chances(const SearchPlan& plan) const = 0;
  /// Once the thresholds are set, allows for what a signal puts into its own reference cells.
  virtual void allow_for_spread(SearchPlan& /*plan*/) const {}
  /// The plan must outlive it.
  [[nodiscard]] virtual std::unique_ptr<SignalModel> model(const SearchPlan& plan) const = 0;
};

}  // namespace dechirp
