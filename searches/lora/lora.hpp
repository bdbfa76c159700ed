#pragma once

#include <vector>

#include "kernels/operations/chirp_fold.hpp"
#include "pipeline/chain_search.hpp"
#include "searches/lora/modulation.hpp"

namespace dechirp::lora {

/// The chain's fold nominates preambles, anywhere in the band. The detector examines each in its own channel, and
/// follows it to the packet's end.
struct PacketSearch final : ChainSearch {
  /// One for each of the chain's folds.
  std::vector<Setting> settings;

  void tabulate(SearchPlan& plan) const override;
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override;
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override;
  [[nodiscard]] std::int64_t longest_signal_samples(const SearchPlan& plan) const override;
  [[nodiscard]] double memory_samples(const SearchPlan& plan) const override;
  [[nodiscard]] std::string memory_advice(const SearchPlan& plan) const override;
};

/// Sets the plan's `log_false_alarm`, and the chain's cells and thresholds.
void set_thresholds(SearchPlan& plan, ChirpFold& chain);
/// The least that the powers of a preamble's eight chirps add up to, over all inputs and in units of the noise: as
/// measured beside them, and as `threshold_db` or `threshold_sigma` ask, which is 0 without those.
double least_preamble_sum(const SearchPlan& plan, const Setting& setting);
double least_reported_sum(const SearchPlan& plan);
/// The sum of that many noise powers that is exceeded with that chance.
double sum_at_chance(double powers, double chance);

}  // namespace dechirp::lora
