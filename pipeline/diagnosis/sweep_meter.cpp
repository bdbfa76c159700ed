#include "pipeline/diagnosis/sweep_meter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {
namespace {

/// Over the mean bin. Noise reaches it in a few windows of a hundred, which only costs their confirmation.
constexpr float kLeastTone = 12;
/// How much higher a sweep's peak must be at its own rate than at the opposite one. Noise, carriers and keyed signals
/// favour neither.
constexpr float kLeastFocus = 12;

}  // namespace

std::optional<SweepMeter::Sweep> SweepMeter::measure(const SearchPlan& plan, Place first, Window window) {
  samples_measured_ += window.samples;
  samples_.assign(window.samples, {});
  load(plan, first);
  if (!plan.stream.format.is_complex || plan.settings.band) keep_passband(plan);
  const Iq mean = std::reduce(samples_.begin(), samples_.end()) / static_cast<float>(window.samples);
  const double energy = std::transform_reduce(samples_.begin(), samples_.end(), 0.0, std::plus(),
                                              [mean](Iq sample) { return power_of(sample - mean); });
  if (!std::isnormal(energy)) return std::nullopt;
  const auto scale = static_cast<float>(std::sqrt(window.samples / energy));
  for (Iq& sample : samples_) sample = (sample - mean) * scale;

  const std::optional<double> bin = find_tone(window.lag);
  if (!bin || std::abs(*bin) * window.samples / window.lag < kLeastSweptBins) return std::nullopt;
  const double rate = *bin / window.samples / window.lag;
  if (!(peak_at(rate) > kLeastFocus * peak_at(-rate))) return std::nullopt;
  return Sweep{rate * std::pow(plan.stream.sample_rate_hz, 2), 0.5 / std::abs(*bin)};
}

bool SweepMeter::saw_carrier() {
  constexpr float kLeastCarrier = 50;
  return peak_at(0) > kLeastCarrier * static_cast<float>(samples_.size());
}

void SweepMeter::load(const SearchPlan& plan, Place first) {
  const Stream& stream = plan.stream;
  for (const Excerpt& excerpt : history_.recall(first, first.index + std::ssize(samples_))) {
    product_.resize(excerpt.samples * stream.channels);
    unpack(stream.format, {excerpt.bytes.get(), excerpt.samples * stream.sample_bytes()}, product_);
    Iq* const out = &samples_[excerpt.index - first.index];
    const float sign = stream.is_lower_sideband() ? -1 : 1;
    for (std::int64_t n = 0; n < excerpt.samples; ++n) {
      const Iq sample = product_[n * stream.channels];
      out[n] = {sample.real(), sign * sample.imag()};
    }
  }
}

void SweepMeter::keep_passband(const SearchPlan& plan) {
  transform(samples_);
  const Passband& band = plan.passband;
  const std::uint32_t length = samples_.size();
  const double bin_hz = plan.stream.sample_rate_hz / length;
  // Bins in reverse order make the forward transform an inverse one.
  for (std::uint32_t bin = 0; bin < length; ++bin) {
    const double hz = static_cast<double>(signed_bin(bin, length)) * bin_hz - band.offset_hz;
    samples_[(length - bin) & (length - 1)] = hz >= band.low_hz && hz <= band.high_hz ? spectrum_[bin] : Iq{};
  }
  transform(samples_);
  samples_.swap(spectrum_);
}

std::optional<double> SweepMeter::find_tone(std::uint32_t lag) {
  const std::uint32_t length = samples_.size();
  product_.assign(length, {});
  const std::span overlap = std::span(product_).first(length - lag);
  for (std::size_t n = 0; n < overlap.size(); ++n) overlap[n] = times(samples_[n + lag], std::conj(samples_[n]));
  // Each carrier gives a constant, and each pair of them two tones of opposite frequencies.
  const Iq mean = std::reduce(overlap.begin(), overlap.end()) / static_cast<float>(overlap.size());
  for (Iq& value : overlap) value -= mean;
  transform(product_);
  float total = 0;
  float most = 0;
  std::uint32_t best = 0;
  for (std::uint32_t bin = 2; bin < length / 2; ++bin) {
    const float above = power_of(spectrum_[bin]);
    const float below = power_of(spectrum_[length - bin]);
    total += above + below;
    if (std::abs(above - below) <= most) continue;
    most = std::abs(above - below);
    best = above > below ? bin : length - bin;
  }
  if (!(most * static_cast<float>(length) > kLeastTone * total)) return std::nullopt;
  const double before = std::abs(spectrum_[best - 1]);
  const double after = std::abs(spectrum_[best + 1]);
  const double curvature = 2 * std::abs(spectrum_[best]) - before - after;
  const double offset = curvature > 0 ? std::clamp((after - before) / (2 * curvature), -0.5, 0.5) : 0;
  return static_cast<double>(signed_bin(best, length)) + offset;
}

float SweepMeter::peak_at(double rate) {
  const std::complex<double> turn = std::polar(1.0, -2 * std::numbers::pi * rate);
  std::complex<double> step = 1;
  std::complex<double> phasor = 1;
  product_.resize(samples_.size());
  for (std::size_t n = 0; n < samples_.size(); ++n) {
    product_[n] = times(samples_[n], Iq(phasor));
    phasor = times(phasor, step);
    step = times(step, turn);
  }
  transform(product_);
  float peak = 0;
  for (const Iq value : spectrum_) peak = std::max(peak, power_of(value));
  return peak;
}

void SweepMeter::transform(const AlignedVector<Iq>& values) {
  spectrum_.resize(values.size());
  transforms_.try_emplace(values.size(), values.size(), Direction::forward)
      .first->second(values.data(), spectrum_.data());
}

}  // namespace dechirp
