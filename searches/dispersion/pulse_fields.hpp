#pragma once

#include <cstdint>
#include <optional>

#include "dechirp/detection.hpp"

namespace dechirp::dispersion {

/// Sets a pulse's `values`. `width` is in input samples, and `time_ns` is the UTC of the detection's index.
void set_pulse_fields(Detection& detection, double dm, double dm_error, std::int64_t width,
                      double reference_frequency_hz, double sample_rate_hz, std::optional<std::int64_t> time_ns);

/// The standard error of a pulse's DM, from noise and from trials that lie `dm_step` apart. `sweep_per_dm` is the delay
/// across the band, in the unit of `width`.
double estimate_dm_error(double width, double sweep_per_dm, double sigma, double dm_step);

}  // namespace dechirp::dispersion
