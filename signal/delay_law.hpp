#pragma once

namespace dechirp {

/// The DM constant, in Hz^2 s per unit of DM (pc/cm^3).
inline constexpr double kDmConstantHz2S = 1e12 / 2.41e-4;

/// How much later a pulse arrives at `frequency_hz` than at `center_hz`.
constexpr double dm_delay_s(double dm, double frequency_hz, double center_hz) {
  return kDmConstantHz2S * dm * (1 / (frequency_hz * frequency_hz) - 1 / (center_hz * center_hz));
}

/// The dedispersing response at `offset_hz` from `center_hz` is exp(-2 pi i dm turns_per_dm).
constexpr double turns_per_dm(double offset_hz, double center_hz) {
  return kDmConstantHz2S * offset_hz * offset_hz / (center_hz * center_hz * (center_hz + offset_hz));
}

}  // namespace dechirp
