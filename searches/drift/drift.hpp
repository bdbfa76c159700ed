#pragma once

#include "config/search.hpp"
#include "pipeline/search.hpp"

namespace dechirp::drift {

extern const SearchKind kKind;

/// Dechirps each frame at every trial rate, or sums along lines through spectra (searches/drift/drift_lines.hpp). A
/// detection's index is the centre of its span.
struct DriftSearch final : CoherentSearch {
  std::optional<std::uint32_t> hop{};
  bool hann = false;
  std::uint32_t oversample = 1;
  bool has_integrate = false;

  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override;
  [[nodiscard]] std::shared_ptr<Joiner> joiner(const SearchPlan& plan, double center_hz) const override;
  void outline(SearchPlan& plan) const override;
  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] Chances chances(const SearchPlan& plan) const override;
  void allow_for_spread(SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<SignalModel> model(const SearchPlan& plan) const override;
  [[nodiscard]] std::optional<SweepLaw> sweep_law(const SearchPlan& plan) const override;
  [[nodiscard]] bool resolves_trials(const SearchPlan& plan, const Detection& detection) const override;
};

}  // namespace dechirp::drift
