#include "tests/support/planting.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "signal/delay_law.hpp"
#include "signal/simulator.hpp"

namespace dechirp::test {
namespace {

/// In input samples, with an energy of `signal.excess`.
struct Waveform {
  std::int64_t start = 0;
  AlignedVector<Iq> values;
};

Waveform chirp_of(const SearchPlan& plan, const Planted& signal, double rate_hz_per_s) {
  const Passband& band = plan.passband;
  const std::int64_t length = plan.bank.length * plan.decimation();
  const PlantedChirp chirp{0, length, band.offset_hz + std::lerp(band.low_hz, band.high_hz, signal.place),
                           rate_hz_per_s, std::sqrt(signal.excess / static_cast<double>(length))};
  Waveform wave{plan.span_start(signal.frame) * plan.decimation(), AlignedVector<Iq>(length)};
  render({.sample_rate_hz = plan.stream.sample_rate_hz, .noise_rms = 0, .chirps = {chirp}}, 0, wave.values);
  return wave;
}

/// Made in the search's band alone, and a frame long or so.
Waveform pulse_of(const SearchPlan& plan, const Planted& signal, double dm) {
  const Passband& band = plan.passband;
  const std::int64_t width = signal.width == 1 ? 1 : signal.width * plan.decimation();
  const std::int64_t reach = std::max(plan.lead, plan.tail) * plan.decimation() + width;
  const std::uint32_t length = std::bit_ceil(static_cast<std::uint32_t>(2 * reach));
  const double index = (plan.span_start(signal.frame) + signal.place * plan.bank.hop) * plan.decimation();
  Waveform wave{static_cast<std::int64_t>(index) - length / 2, AlignedVector<Iq>(length)};
  render({.seed = static_cast<std::uint64_t>(index) + 1000}, 0, std::span(wave.values).subspan(length / 2, width));

  AlignedVector<Iq> spectrum(length);
  Fft<float>(length, Direction::forward)(wave.values.data(), spectrum.data());
  double energy = 0;
  for (std::uint32_t k = 0; k < length; ++k) {
    const double cycles = static_cast<double>(signed_bin(k, length)) / length;
    const double offset_hz = cycles * plan.stream.sample_rate_hz - band.offset_hz;
    const double turns = dm * turns_per_dm(offset_hz, plan.stream.center_frequency_hz + band.offset_hz) -
                         cycles * (index - std::floor(index));
    const bool is_inside = offset_hz >= band.low_hz && offset_hz <= band.high_hz;
    spectrum[k] *= Iq(std::polar(is_inside ? 1.0 : 0.0, 2 * std::numbers::pi * turns));
    energy += power_of(spectrum[k]) * length;
  }
  // Where the band does not fill the rate, a wide boxcar counts each independent sample more than once.
  const double filled = std::max(1.0 / signal.width, (band.high_hz - band.low_hz) / band.sample_rate_hz);
  for (Iq& value : spectrum) value *= static_cast<float>(std::sqrt(signal.excess * filled / energy));
  Fft<float>(length, Direction::inverse)(spectrum.data(), wave.values.data());
  return wave;
}

}  // namespace

double plant(const SearchPlan& plan, const Planted& signal, std::span<Iq> samples) {
  const double trial = std::lerp(plan.trials.front(), plan.trials.back(), signal.trial);
  const Waveform wave = plan.bank.rows_are_spectra() ? chirp_of(plan, signal, trial) : pulse_of(plan, signal, trial);
  const std::int64_t channels = plan.stream.channels;
  const std::int64_t first = std::max<std::int64_t>(wave.start, 0);
  const std::int64_t end = std::min(wave.start + std::ssize(wave.values), std::ssize(samples) / channels);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const Iq gain(std::polar(1 / std::sqrt(channels), 2.0 * channel));
    for (std::int64_t n = first; n < end; ++n)
      samples[n * channels + channel] += times(gain, wave.values[n - wave.start]);
  }
  return trial;
}

}  // namespace dechirp::test
