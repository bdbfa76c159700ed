#pragma once

#include "config/search.hpp"
#include "pipeline/search.hpp"
#include "searches/dispersion/burst_plan.hpp"

namespace dechirp::dispersion {

extern const SearchKind kKind;

/// Coherent dedispersion at every trial DM, followed by boxcars. A detection's index is the pulse's centre, at the
/// centre frequency. Spectra are dedispersed incoherently instead (burst_plan.hpp).
struct DispersionSearch final : CoherentSearch {
  /// Powers of two, in order.
  std::uint32_t min_width = 1;
  std::uint32_t max_width = 512;
  bool states_max_width = false;
  /// In place of those.
  std::optional<double> min_width_s;
  std::optional<double> max_width_s;

  /// What the keys ask of a search of spectra.
  [[nodiscard]] BurstWidths burst_widths(const SearchPlan& plan) const;

  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override;
  [[nodiscard]] bool depends_on_center() const override { return true; }
  [[nodiscard]] std::shared_ptr<Joiner> joiner(const SearchPlan& plan, double center_hz) const override;
  void outline(SearchPlan& plan) const override;
  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] Chances chances(const SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<SignalModel> model(const SearchPlan& plan) const override;
  [[nodiscard]] std::optional<SweepLaw> sweep_law(const SearchPlan& plan) const override;
  [[nodiscard]] bool resolves_trials(const SearchPlan& plan, const Detection& detection) const override;
};

/// In samples per unit of DM, how much later than its centre a band's low edge arrives, and how much earlier its high.
struct EdgeDelays {
  double late = 0;
  double early = 0;
};
EdgeDelays delays_per_dm(const SearchPlan& plan);

}  // namespace dechirp::dispersion
