#pragma once

#include "config/search.hpp"
#include "pipeline/search.hpp"
#include "searches/replica/sources.hpp"

namespace dechirp::replica {

extern const SearchKind kKind;

/// A matched filter for each known waveform, at every trial Doppler shift. A detection's index is the waveform's start.
struct ReplicaSearch final : CoherentSearch {
  std::vector<ReplicaSource> replicas{};
  /// Whether the waveform repeats without a pause. By default GPS codes do and the others do not.
  std::optional<bool> periodic{};
  /// Whether it sums frames of GPS codes, which slide from one to the next.
  bool follows_code = false;

  [[nodiscard]] bool depends_on_center() const override { return follows_code; }
  [[nodiscard]] std::shared_ptr<Joiner> joiner(const SearchPlan& plan, double center_hz) const override;
  void outline(SearchPlan& plan) const override;
  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] Chances chances(const SearchPlan& plan) const override;
  void allow_for_spread(SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<SignalModel> model(const SearchPlan& plan) const override;
  /// A match that passed the vetoes in one span is trusted in the next, and so on.
  [[nodiscard]] std::int64_t remembered_spans() const override { return 8; }
  [[nodiscard]] std::optional<SweepLaw> sweep_law(const SearchPlan& plan) const override;
  [[nodiscard]] bool resolves_trials(const SearchPlan& plan, const Detection& detection) const override;
};

}  // namespace dechirp::replica
