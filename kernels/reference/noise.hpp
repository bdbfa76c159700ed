#pragma once

#include <span>

#include "kernels/host/noise.hpp"

namespace dechirp {

/// The mean of the positive `values`, without those far from their lower median.
/// It is 0 if there are none. Reorders `values`.
double robust_mean(std::span<double> values, double sigma);

/// `frames` are those since the restart, at most the last kNoiseFrames, oldest first, ending with the frame in hand.
NoiseEstimate<double> estimate_noise(const BankPlan& bank, std::span<const FrameLevels<double>* const> frames);

}  // namespace dechirp
