#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "pipeline/planning/chances.hpp"
#include "pipeline/planning/steps.hpp"
#include "pipeline/post/signal_model.hpp"

namespace dechirp {

class Joiner;

/// How a search's signals sweep in frequency, by which it is told when one lies outside what it covers.
struct SweepLaw {
  /// What users call the value that sets a signal's rate, and the least and the most that the search covers.
  std::string_view key;
  double min = 0;
  double max = 0;
  /// The size of the rate at the largest of those values, and how long a signal may keep it up.
  double typical_hz_per_s = 0;
  double duration_s = 0;
  std::function<double(double hz_per_s)> value_of = std::identity{};
};

/// All that the pipeline knows of a kind of search. One holds the keys of one [[search]] that belong to its kind. Any
/// of its members may `refuse` the plan.
class Search {
 public:
  virtual ~Search() = default;

  /// Chooses the frames, the trials and the bank's chain, and returns what it knows of that. Quick and small, whatever
  /// is asked for. A CoherentSearch may return null, which leaves voltages to the coherent bank.
  [[nodiscard]] virtual std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const = 0;
  /// Whether retuning the radio changes its arithmetic, and not only its labels.
  [[nodiscard]] virtual bool depends_on_center() const { return false; }
  /// What joins its detections into signals, for one epoch; the plan must outlive it. Without one, what is seen in
  /// consecutive spans at about the same trial is one signal, and the kind's name is its class.
  [[nodiscard]] virtual std::shared_ptr<Joiner> joiner(const SearchPlan& /*plan*/, double /*center_hz*/) const {
    return nullptr;
  }
};

/// A search that can use the coherent bank. If it does, it is asked for these in order.
class CoherentSearch : public Search {
 public:
  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& /*plan*/) const override {
    return nullptr;
  }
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
  /// How many of the spans before a signal's own its model takes into account.
  [[nodiscard]] virtual std::int64_t remembered_spans() const { return 0; }

  /// For diagnoses. None if its signals are not sweeps.
  [[nodiscard]] virtual std::optional<SweepLaw> sweep_law(const SearchPlan& /*plan*/) const { return std::nullopt; }
  /// Whether such a signal is much weaker at one end of the trials than at the other, so that its best one means
  /// something.
  [[nodiscard]] virtual bool resolves_trials(const SearchPlan& /*plan*/, const Detection& /*detection*/) const {
    return true;
  }
};

/// Of a plan with no chain.
inline const CoherentSearch& coherent_search(const SearchPlan& plan) {
  return dynamic_cast<const CoherentSearch&>(*plan.settings.search);
}

}  // namespace dechirp
