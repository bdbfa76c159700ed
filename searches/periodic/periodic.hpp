#pragma once

#include <optional>

#include "config/search.hpp"
#include "kernels/operations/period_bank.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/search.hpp"
#include "searches/dispersion/dedispersion.hpp"

// The search for pulsars, and for anything else whose power repeats. A detection's index is the middle of its span.
namespace dechirp::periodic {

extern const SearchKind kKind;

struct PeriodicKeys final : Search {
  double min_period_s = 1e-3;
  double max_period_s = 30;
  std::optional<double> span_s;
  std::optional<double> min_width_s;

  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override;
  [[nodiscard]] bool depends_on_center() const override { return true; }
};

/// A source needs this many turns in a span.
inline constexpr double kLeastSpanTurns = 4;

struct PeriodicSearch final : ChainSearch, dispersion::Dedispersion {
  /// Of the series that are searched.
  double cell_s = 0;
  /// What is left of the keys' range. Periods from `split_s` on are folded, and shorter ones have harmonic sums.
  double min_period_s = 0;
  double split_s = 0;
  double max_period_s = 0;

  /// In cells, across the band.
  [[nodiscard]] double sweep(double dm) const { return dm * sweep_per_dm / (cell_s * spectra_per_s); }

  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override;
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override;
  [[nodiscard]] double memory_samples(const SearchPlan& plan) const override;
  [[nodiscard]] const TrialSharing* trial_sharing() const override;
  [[nodiscard]] std::string memory_advice(const SearchPlan& /*plan*/) const override {
    return "Lower its span_s, raise its min_width_s, or narrow its range of dm.";
  }
};

/// Chooses the split, the transform, the harmonic sums and the folds, once the cells and the span are known.
void lay_out_periods(PeriodicSearch& search, PeriodBank& bank);
/// The Gaussian deviation at which noise gives the search's rate of false alarms.
double false_alarm_sigma(const PeriodicSearch& search, const SearchPlan& plan);
/// Sets every bar to be as unlikely as that deviation.
void set_bars(PeriodBank& bank, double sigma);
/// The least `sigma` of a detection, if the keys give one.
std::optional<double> stated_sigma(const SearchSettings& settings);

}  // namespace dechirp::periodic
