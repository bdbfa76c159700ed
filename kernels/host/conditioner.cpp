#include "kernels/host/conditioner.hpp"

#include <numbers>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {
namespace {

constexpr double kLeastFloor = 1e-30;

template <class Real>
struct ValidSamples {
  std::uint32_t count = 0;
  std::complex<Real> mean;
  double mean_power = 0;
};

template <class Real>
ValidSamples<Real> survey(std::span<const std::complex<Real>> samples) {
  std::uint32_t count = 0;
  std::complex<double> sum;
  double power = 0;
  for (const auto& x : samples) {
    if (is_missing(x)) continue;
    ++count;
    sum += x;
    power += power_of(x);
  }
  const double divisor = std::max(count, 1U);
  return {count, std::complex<Real>(sum / divisor), power / divisor};
}

template <class Real>
void mark_stuck_runs(std::span<std::complex<Real>> samples) {
  for (std::size_t first = 0; first + kStuckRun <= samples.size(); first += kStuckRun) {
    const auto run = samples.subspan(first, kStuckRun);
    if (std::ranges::adjacent_find(run, std::not_equal_to{}) == run.end()) std::ranges::fill(run, kMissing<Real>);
  }
}

/// The noise power comes from the mean fourth root of the powers, which impulses hardly move.
template <class Real>
std::uint32_t blank_impulses(std::span<std::complex<Real>> samples, float limit) {
  constexpr double kMeanFourthRoot = 0.9064024771;  // Of noise powers with mean 1: gamma(5 / 4).
  const ValidSamples<Real> valid = survey<Real>(samples);
  double roots = 0;
  for (const auto& x : samples) {
    if (!is_missing(x)) roots += std::sqrt(std::sqrt(power_of(x - valid.mean)));
  }
  const double largest = limit * std::pow(roots / (std::max(valid.count, 1U) * kMeanFourthRoot), 4);
  std::uint32_t blanked = 0;
  for (auto& x : samples) {
    if (power_of(x - valid.mean) > largest) {
      x = kMissing<Real>;
      ++blanked;
    }
  }
  return blanked;
}

}  // namespace

template <class Real>
Conditioner<Real>::Conditioner(const BankPlan& bank)
    : bank_(bank),
      forward_(bank.length, Direction::forward),
      inverse_(bank.length, Direction::inverse),
      channel_inverse_(kKurtosisBins, Direction::inverse),
      window_(bank.length, 1),
      frames_(bank.max_frames),
      levels_(bank.max_frames + kNoiseFrames - 1) {
  for (Frame& frame : frames_) frame.values.resize(bank.length);
  for (std::uint32_t n = 0; n < bank.length; ++n) {
    hann_squared_.push_back(std::pow(std::sin(std::numbers::pi * n / bank.length), 4));
  }
  if (const auto* quadratic = std::get_if<QuadraticPhases>(&bank.trials))
    std::ranges::copy(quadratic->window, window_.begin());
  if (const auto* filters = std::get_if<PhaseFilters>(&bank.trials)) {
    for (std::uint64_t k = 0; k < bank.length; ++k) {
      const double turns = static_cast<double>(k * filters->lead % bank.length) / bank.length;
      lead_shift_.emplace_back(std::polar(1.0 / bank.length, 2 * std::numbers::pi * turns));
    }
  }
}

template <class Real>
void Conditioner<Real>::measure(std::uint64_t number, const SampleRing<Real>& source, std::int64_t first_sample,
                                Scratch& scratch) {
  const std::optional<Conditioning>& plan = bank_.conditioning;
  const bool needs_spectrum = plan || !lead_shift_.empty();
  Frame& frame = frames_[number % frames_.size()];
  FrameLevels<Real>& measured = levels_[number % levels_.size()];
  frame.report = {};
  if (source.all_missing(first_sample, bank_.length)) {
    measured = {.floor = static_cast<Real>(kLeastFloor)};
    return;
  }
  const std::span<Complex> samples(needs_spectrum ? scratch.data() : frame.values.data(), bank_.length);
  source.read(first_sample, samples);

  if (plan) mark_stuck_runs(samples);
  if (plan && plan->impulse_limit > 0) frame.report.blanked_samples = blank_impulses(samples, plan->impulse_limit);
  const ValidSamples<Real> valid = survey<Real>(samples);
  frame.report.valid_samples = valid.count;
  const Complex dc = plan && plan->remove_dc ? valid.mean : Complex{};
  double exposure = 0;
  double hann_exposure = 0;
  for (std::uint32_t n = 0; n < bank_.length; ++n) {
    if (is_missing(samples[n])) {
      samples[n] = {};
    } else {
      samples[n] -= dc;
      exposure += window_[n] * window_[n];
      hann_exposure += hann_squared_[n];
    }
  }
  frame.exposure = exposure;
  if (needs_spectrum) forward_(samples.data(), frame.values.data());
  if (!plan) return;

  if (plan->remove_dc) frame.values[0] = {};  // What is left there is rounding.
  if (plan->blank_kurtosis) blank_by_kurtosis(frame);
  measured = {.floor = static_cast<Real>(kRoundingFloor * valid.mean_power + kLeastFloor)};
  // A few samples at the very edge say nothing through a Hann window.
  if (hann_exposure >= 1) measure_levels(frame, hann_exposure, measured);
}

/// The inverse transform of a run of bins is that frequency channel's time series. A steady carrier makes its power
/// vary too little for noise, and bursts too much. Bins past the last whole channel are left alone.
template <class Real>
void Conditioner<Real>::blank_by_kurtosis(Frame& frame) const {
  constexpr Real kCount = kKurtosisBins;
  alignas(64) std::array<Complex, kKurtosisBins> bins;
  alignas(64) std::array<Complex, kKurtosisBins> series;
  const Conditioning& plan = bank_.conditioning.value();
  for (std::uint32_t first = plan.edges.front(); first + kKurtosisBins <= plan.edges.back(); first += kKurtosisBins) {
    const auto bin = [&](std::uint32_t i) -> Complex& { return frame.values[transform_bin(first + i, bank_.length)]; };
    for (std::uint32_t i = 0; i < kKurtosisBins; ++i) bins[i] = bin(i) / static_cast<Real>(bank_.length);
    channel_inverse_(bins.data(), series.data());
    Real sum = 0;
    for (const Complex z : series) sum += power_of(z);
    if (sum == 0) continue;
    Real squared_shares = 0;
    for (const Complex z : series) squared_shares += (power_of(z) / sum) * (power_of(z) / sum);
    const Real kurtosis = (kCount + 1) / (kCount - 1) * (kCount * squared_shares - 1);
    // Noise that is present for part of the frame is that much more bursty.
    const Real expected = 2 * static_cast<Real>(bank_.length) / frame.report.valid_samples - 1;
    if (kurtosis >= kKurtosisLow * expected && kurtosis <= kKurtosisHigh * expected) continue;
    for (std::uint32_t i = 0; i < kKurtosisBins; ++i) bin(i) = kMissing<Real>;
    frame.report.blanked_bins += kKurtosisBins;
  }
}

/// Three neighbouring bins give the spectrum through a Hann window, in which a strong tone stays narrow.
template <class Real>
void Conditioner<Real>::measure_levels(const Frame& frame, Real hann_exposure, FrameLevels<Real>& measured) const {
  const Conditioning& plan = bank_.conditioning.value();
  const std::uint32_t length = bank_.length;
  const Complex* x = frame.values.data();
  Real total = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    Real sum = 0;
    std::uint32_t count = 0;
    for (std::uint32_t b = plan.edges[s]; b < plan.edges[s + 1]; ++b) {
      const std::uint32_t k = transform_bin(b, length);
      const Complex hann =
          Real{0.5} * x[k] - Real{0.25} * (x[(k == 0 ? length : k) - 1] + x[k + 1 == length ? 0 : k + 1]);
      if (plan.usable[b] == 0 || is_missing(hann)) continue;
      sum += power_of(hann);
      ++count;
    }
    total += measured.levels[s] = count == 0 ? 0 : sum / count / hann_exposure;
  }
  if (total > measured.floor * plan.segments()) measured.weight = hann_exposure / (Real{0.375} * length);
}

/// The gain's logarithm runs straight from each segment's centre to the next, and is level beyond the outer ones.
template <class Real>
void Conditioner<Real>::flatten(const Frame& frame, const NoiseEstimate<Real>& noise, Complex* spectrum) const {
  const Conditioning& plan = bank_.conditioning.value();
  const std::uint32_t length = bank_.length;
  std::fill_n(spectrum, length, Complex{});
  if (noise.evidence == 0 || frame.exposure == 0) return;

  // A spectrum's cell gathers every valid sample; a circular filter's gathers its share of them; a series is judged
  // where it is whole.
  const bool rows_are_spectra = bank_.rows_are_spectra();
  const Real gathered = rows_are_spectra ? frame.exposure : bank_.circular ? frame.exposure / length : 1;
  const Real scale = 1 / std::sqrt(noise.remainder * gathered);
  const auto centre = [&](std::uint32_t s) { return (plan.edges[s] + plan.edges[s + 1]) / 2; };
  const auto apply = [&](std::uint32_t first, std::uint32_t end, Real level, Real level_at_end) {
    double gain = scale / std::sqrt(level);
    const double step = first == end ? 1 : std::pow(double{level} / level_at_end, 0.5 / (end - first));
    for (std::uint32_t b = first; b < end; ++b, gain *= step) {
      const std::uint32_t k = transform_bin(b, length);
      if (plan.usable[b] != 0 && !is_missing(frame.values[k])) spectrum[k] = frame.values[k] * static_cast<Real>(gain);
    }
  };
  const std::uint32_t last = plan.segments() - 1;
  apply(plan.edges.front(), centre(0), noise.bandpass[0], noise.bandpass[0]);
  for (std::uint32_t s = 0; s < last; ++s) apply(centre(s), centre(s + 1), noise.bandpass[s], noise.bandpass[s + 1]);
  apply(centre(last), plan.edges.back(), noise.bandpass[last], noise.bandpass[last]);
}

template <class Real>
FrameReport Conditioner<Real>::finish(std::uint64_t number, Scratch& scratch) {
  Frame& frame = frames_[number % frames_.size()];
  Complex* values = frame.values.data();
  const Complex* spectrum = values;
  if (bank_.conditioning) {
    std::array<const FrameLevels<Real>*, kNoiseFrames> recent{};
    const std::size_t count = std::min<std::uint64_t>(number + 1, kNoiseFrames);
    for (std::size_t i = 0; i < count; ++i) recent[i] = &levels_[(number + 1 - count + i) % levels_.size()];
    const NoiseEstimate<Real> noise = estimate_noise<Real>(bank_, {recent.data(), count});
    frame.report.evidence = noise.evidence;
    if (frame.report.valid_samples > 0) flatten(frame, noise, scratch.data());
    spectrum = scratch.data();
  }
  if (frame.report.valid_samples == 0) return frame.report;
  if (!lead_shift_.empty()) {
    for (std::uint32_t k = 0; k < bank_.length; ++k) values[k] = times(spectrum[k], lead_shift_[k]);
    return frame.report;
  }
  if (bank_.conditioning) inverse_(spectrum, values);
  const Real scale = bank_.conditioning ? Real{1} / bank_.length : 1;
  for (std::uint32_t n = 0; n < bank_.length; ++n) values[n] *= scale * window_[n];
  return frame.report;
}

template <class Real>
std::size_t Conditioner<Real>::memory_bytes() const {
  return (frames_.size() * bank_.length + lead_shift_.size()) * sizeof(Complex) + 2 * window_.size() * sizeof(Real) +
         levels_.size() * sizeof levels_[0];
}

template class Conditioner<float>;
template class Conditioner<double>;

}  // namespace dechirp
