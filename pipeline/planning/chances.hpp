#pragma once

#include <functional>
#include <map>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// How many independent chances a second noise gets to put a boxcar of some width above threshold. Neighbouring trials
/// and windows see nearly the same noise and pass together, as one detection, but less so the higher the threshold.
/// `height` is 2 (T - M)^2 / T for a threshold T on M independent powers.
using Chances = std::function<double(std::uint32_t width, double height)>;

/// What one more cell adds to the chances along a smooth axis, given its amplitude's correlation with the last.
double smooth_novelty(double correlation, double height);
/// The same along a random walk that loses `decay` of its correlation with each step (Siegmund's approximation).
double rough_novelty(double decay, double height);
/// The distances between neighbouring trials, to a tenth, and how often each occurs.
std::map<double, double> trial_gaps(const std::vector<double>& trials);
/// How much amplitude a frame keeps when it is off by a sweep of `sweep` bins and a shift of `shift` bins.
double mismatch_correlation(const std::vector<float>& window, double sweep, double shift);
/// Trials, as pairs of the correlation with the previous trial and a count.
using Neighbours = std::vector<std::pair<double, double>>;
double independent_trials(const Neighbours& neighbours, double height);
double spans_per_second(const SearchPlan& plan);

/// The share of a frame's bins that are searched.
double usable_share(const SearchPlan& plan);

/// The correlation of amplitudes `lag` samples apart, in noise that fills a share of the band.
double band_correlation(double share, double lag);

}  // namespace dechirp
