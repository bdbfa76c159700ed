#include "searches/dispersion/pulse_fields.hpp"

#include <algorithm>
#include <cmath>

#include "signal/mjd.hpp"

namespace dechirp::dispersion {

void set_pulse_fields(Detection& detection, double dm, double dm_error, std::int64_t width,
                      double reference_frequency_hz, double sample_rate_hz, std::optional<std::int64_t> time_ns) {
  detection.values = {dm, width, static_cast<double>(width) / sample_rate_hz, dm_error, reference_frequency_hz};
  if (time_ns) detection.values.emplace_back(mjd_of(*time_ns));
}

/// Noise moves a pulse by half its width over its S/N, and a slope fitted across the band by sqrt(12) times that. A
/// pulse is at least half as wide as its trial's error smears it, however far off the next trial is.
double estimate_dm_error(double width, double sweep_per_dm, double sigma, double dm_step) {
  if (!(sweep_per_dm > 0)) return 0;
  const double dm_of_width = width / sweep_per_dm;
  const double from_noise = std::sqrt(3.0) * dm_of_width / std::max(sigma, 1.0);
  return std::hypot(from_noise, std::min(dm_step, 2 * dm_of_width) / std::sqrt(12.0));
}

}  // namespace dechirp::dispersion
