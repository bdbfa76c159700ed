#pragma once

#include <string>

#include "pipeline/planning/plan.hpp"

// The steps of planning one search, between those of its Search, in order. Each fills in more of the plan. Those up to
// `plan_boxcars` are quick and small whatever is asked for, so that all searches can be held against the limits before
// any table is made.
namespace dechirp {

/// The passband, and its tuner but for the values of the taps.
void plan_band(SearchPlan& plan);

/// The boxcars that a row is searched with, but for their thresholds.
void plan_boxcars(SearchPlan& plan);

/// The tuner's taps.
void design_filter(SearchPlan& plan);

/// Masks and the noise estimate's segments. Scales matched filters' responses to pass unit noise.
void plan_conditioning(SearchPlan& plan);

/// For a bank that is to be excised.
void plan_excision(SearchPlan& plan);

void plan_thresholds(SearchPlan& plan);

/// Why an outline cannot be screened; empty if it may be, and then has an empty screen.
std::string obstacle_to_screening(const SearchPlan& plan);
/// Fills that in, or removes it if it would not gain.
void plan_screen(SearchPlan& plan);

/// Throws an InputError that says where the search is defined.
[[noreturn]] void refuse(const SearchPlan& plan, const std::string& reason);

/// Fills in `plan.trials` from the range in its settings; a power bank takes its own list instead.
/// Returns the step if the trials are evenly spaced.
std::optional<double> choose_trials(SearchPlan& plan, double default_step, std::uint32_t oversample = 1);

/// Chooses the frame of a filter whose `lead`, `tail` and `max_width` are set. `cause` says, for a refusal, what makes
/// them long.
void choose_overlap_save(SearchPlan& plan, const std::string& cause);

/// Every overlap-save frame discards at least this much at each end, where flattening rings.
inline constexpr std::uint32_t kLeastMargin = 128;

}  // namespace dechirp
