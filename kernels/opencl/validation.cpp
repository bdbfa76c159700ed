#include "kernels/opencl/validation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dechirp::opencl {
namespace {

/// A NaN that enters a transform spreads over its whole row, so a sample of the cells reveals it.
constexpr std::size_t kValidatedCellStep = 251;

bool is_power(float value) { return value >= 0 && std::isfinite(value); }

bool is_possible(const BankPlan& bank, const FrameReport& frame) {
  return std::max({frame.valid_samples, frame.blanked_samples, frame.blanked_bins}) <= bank.length &&
         frame.evidence >= 0 && frame.evidence <= 2 * kNoiseFrames && frame.excised >= 0 && frame.excised <= 2;
}

bool lies_in_a_row(const BankPlan& bank, const Peak& peak) {
  return std::has_single_bit(peak.width) && peak.width >= bank.boxcars.front().width &&
         peak.width <= bank.boxcars.back().width && std::uint64_t{peak.cell} + peak.width <= bank.cells &&
         peak.maximum_cell - peak.cell < peak.width && peak.centroid >= 0 &&
         peak.centroid <= static_cast<float>(peak.width);
}

bool holds_powers(const Peak& peak) {
  return peak.sum > 0 && is_power(peak.sum) && is_power(peak.reference_before) && is_power(peak.reference_after) &&
         is_power(peak.maximum) && is_power(peak.maximum_before) && is_power(peak.maximum_after) &&
         is_power(peak.background);
}

}  // namespace

void reject_results(const BankPlan& bank, std::string_view what) {
  throw BackendError("the device gave a wrong answer for " + bank.name + ": " + std::string(what));
}

void validate(const BankPlan& bank, std::uint32_t spans, const BankResults& results) {
  for (const FrameReport& frame : results.frames) {
    if (!is_possible(bank, frame)) reject_results(bank, "an impossible report on a frame");
  }
  const std::uint32_t trials = bank.trial_count();
  for (const Peak& peak : results.peaks) {
    if (peak.span >= spans || peak.trial >= trials || !lies_in_a_row(bank, peak)) {
      reject_results(bank, "a peak outside the spans, trials and cells that were searched");
    }
    if (!holds_powers(peak)) reject_results(bank, "a peak whose power is negative or not finite");
  }
  for (std::size_t cell = 0; cell < results.rows.size(); cell += kValidatedCellStep) {
    if (!(results.rows[cell] >= 0)) reject_results(bank, "a power that is negative or not a number");
  }
}

}  // namespace dechirp::opencl
