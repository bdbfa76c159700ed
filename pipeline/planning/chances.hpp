#pragma once

#include <functional>

#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// How many independent chances a second noise gets to light a window of some width. Neighbouring trials and windows
/// see nearly the same noise and light up together, as one detection, but less so the higher the threshold.
/// `height` is 2 (T - M)^2 / T for a threshold T on M independent powers.
using Chances = std::function<double(std::uint32_t width, double height)>;

Chances chances_per_second(const SearchPlan& plan);

/// The share of a frame's bins that are searched.
double usable_share(const SearchPlan& plan);

/// The correlation of amplitudes `lag` samples apart, in noise that fills a share of the band.
double band_correlation(double share, double lag);

}  // namespace dechirp
