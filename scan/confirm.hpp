#pragma once

#include <span>

#include "scan/fit.hpp"

// Deciding whether a nominated line is a signal. The noise in all samples here is white, of power 1.
namespace dechirp::scan {

/// Whether a refined sweep is strong, thin, even, and better than any steady tone.
bool is_signal(std::span<const Iq> samples, const Sweep& sweep);

/// The energy that lines parallel to the sweep gather, in its own times and frequencies. Any samples will do.
double clutter_around(std::span<const Iq> samples, const Sweep& sweep);

/// Follows a chirp both ways from `seed`, for as long as it goes on, curving or fading, or until it has
/// `most_sweeps`.
Track follow(std::span<const Iq> samples, const Sweep& seed, std::size_t most_sweeps);

/// See Track::embedded. Only signals that stand alone have been subtracted from `samples`.
bool is_embedded(std::span<const Iq> samples, const Track& track);

/// Whether it is well above the threshold, if the threshold has many near misses like it. Those show that the
/// background there is not Gaussian.
bool stands_out(const Track& track, std::span<const Sweep> rejected);

}  // namespace dechirp::scan
