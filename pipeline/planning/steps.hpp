#pragma once

#include <string>

#include "pipeline/planning/plan.hpp"

// The steps of planning one search, in order. Each fills in more of the plan. Those up to `plan_widths` are quick and
// small whatever is asked for, so that all searches can be held against the limits before any table is made.
namespace dechirp {

/// The passband, and its tuner but for the values of the taps.
void plan_band(const InputSettings& input, SearchPlan& plan);

/// Frames and trials. Each kind of search has a file for this and for `tabulate_trials`.
void plan_trials(const DriftSettings& drift, SearchPlan& plan);
void plan_trials(const DispersionSettings& dispersion, SearchPlan& plan);
void plan_trials(const ReplicaSettings& replica, SearchPlan& plan);

/// The windows that a row is searched in, but for their thresholds.
void plan_widths(SearchPlan& plan);

/// The tuner's taps.
void design_filter(SearchPlan& plan);

/// The trials' tables, which have a value for each point of a frame.
void tabulate_trials(const DriftSettings& drift, SearchPlan& plan);
void tabulate_trials(const DispersionSettings& dispersion, SearchPlan& plan);
void tabulate_trials(const ReplicaSettings& replica, SearchPlan& plan);

/// Masks and the noise estimate's segments. Scales replicas' responses to pass unit noise.
void plan_conditioning(SearchPlan& plan);

void plan_thresholds(SearchPlan& plan);

/// Throws an InputError that says where the search is defined.
[[noreturn]] void refuse(const SearchPlan& plan, const std::string& reason);

/// Fills in `plan.trials` from a range that the configuration calls `key`; a power bank takes its own list instead.
/// Returns the step if the trials are evenly spaced.
std::optional<double> choose_trials(SearchPlan& plan, const char* key, const TrialRange& range, double default_step);

/// Chooses the frame of a filter whose `lead` and `tail` are set. `cause` says, for a refusal, what makes them long.
void choose_overlap_save(SearchPlan& plan, std::uint32_t max_width, const std::string& cause);

/// Every overlap-save frame discards at least this much at each end, where flattening rings.
inline constexpr std::uint32_t kLeastMargin = 128;

}  // namespace dechirp
