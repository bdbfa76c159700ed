#include "pipeline/planning/grid.hpp"

#include <algorithm>

#include "kernels/operations/chain.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp {

SearchGrid grid_of(const SearchPlan& plan) {
  const BankPlan& bank = plan.bank;
  const Stream& stream = plan.stream;
  const double cell_s = static_cast<double>(bank.decimation()) / stream.sample_rate_hz;
  SearchGrid grid;
  if (!plan.trials.empty()) grid = {.min_trial = plan.trials.front(), .max_trial = plan.trials.back()};
  if (bank.chain && bank.chain->spectra > 0) {
    grid.span_s = cell_s * bank.chain->spectra * bank.integrate;
    grid.step_s = cell_s;
    grid.bin_hz = bank.channeliser ? stream.sample_rate_hz / bank.channeliser->length
                                   : stream.spectra.value_or(FrequencyChannels{}).step_hz;
  } else {
    grid.span_s = static_cast<double>(bank.span_length()) * cell_s;
    grid.step_s = bank.hop * cell_s;
    grid.bin_hz = 1 / (bank.length * cell_s);
  }
  return grid;
}

double span_hop_s(const SearchPlan& plan) {
  return static_cast<double>((plan.span_start(1) - plan.span_start(0)) * plan.decimation()) /
         plan.stream.sample_rate_hz;
}

double bridge_s(const SearchPlan& plan) {
  constexpr double kUsualS = 3;
  return plan.settings.bridge_s.value_or(std::max(kUsualS, 2 * span_hop_s(plan)));
}

}  // namespace dechirp
