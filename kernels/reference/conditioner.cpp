#include "kernels/reference/conditioner.hpp"

#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/reference/noise.hpp"

namespace dechirp {

Conditioner::Conditioner(const BankPlan& bank)
    : bank_(bank),
      forward_(bank.length, Direction::forward),
      inverse_(bank.length, Direction::inverse),
      window_(bank.length, 1),
      frames_(bank.max_frames),
      levels_(bank.max_frames + kNoiseFrames - 1) {
  for (Frame& frame : frames_) {
    frame.values.resize(bank.length);
    if (bank.excision) frame.exciser.emplace(bank);
  }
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

void Conditioner::measure(std::uint64_t number, const SampleRing<double>& source, std::int64_t first_sample,
                          Scratch& scratch) {
  const std::optional<Conditioning>& plan = bank_.conditioning;
  const bool needs_spectrum = plan || !lead_shift_.empty();
  Frame& frame = frames_[number % frames_.size()];
  FrameLevels<double>& measured = levels_[number % levels_.size()];
  frame.report = {};
  if (source.all_missing(first_sample, bank_.length)) {
    measured = {.floor = kLeastFloor};
    return;
  }
  const std::span<Complex> samples(needs_spectrum ? scratch.data() : frame.values.data(), bank_.length);
  source.read(first_sample, samples);

  if (plan) mark_stuck_runs(samples);
  if (plan && plan->impulse_limit > 0) frame.report.blanked_samples = blank_impulses(samples, plan->impulse_limit);
  const ValidSamples<double> valid(samples);
  frame.report.valid_samples = valid.count;
  const Complex dc = plan && plan->remove_dc ? valid.mean : Complex{};
  frame.report.dc_power = static_cast<float>(power_of(dc));
  if (frame.exciser) frame.exciser->note_missing(samples, frame.report);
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
  if (frame.exciser) {
    frame.exciser->fade_ends(samples);
    frame.exciser->limit_impulses(samples, frame.report);
  }
  const double noise_share = frame.exciser ? frame.exciser->noise_share(number, samples) : 1;
  if (needs_spectrum) forward_(samples.data(), frame.values.data());
  if (!plan) return;

  if (plan->remove_dc) frame.values[0] = {};  // What is left there is rounding.
  if (plan->blank_kurtosis) frame.report.blanked_bins = kurtosis_(bank_, frame.values, valid.count);
  measured = {.floor = kRoundingFloor * valid.mean_power + kLeastFloor};
  if (hann_exposure >= kLeastHannExposure) measure_levels(frame, hann_exposure, measured);
  measured.keep_noise(noise_share);
}

/// Three neighbouring bins give the spectrum through a Hann window, in which a strong tone stays narrow.
void Conditioner::measure_levels(const Frame& frame, double hann_exposure, FrameLevels<double>& measured) const {
  const Conditioning& plan = bank_.conditioning.value();
  const std::uint32_t length = bank_.length;
  const Complex* x = frame.values.data();
  double total = 0;
  for (std::uint32_t s = 0; s < plan.segments(); ++s) {
    double sum = 0;
    std::uint32_t count = 0;
    for (std::uint32_t b = plan.edges[s]; b < plan.edges[s + 1]; ++b) {
      const std::uint32_t k = transform_bin(b, length);
      const Complex hann = 0.5 * x[k] - 0.25 * (x[(k == 0 ? length : k) - 1] + x[k + 1 == length ? 0 : k + 1]);
      if (plan.usable[b] == 0 || is_missing(hann)) continue;
      sum += power_of(hann);
      ++count;
    }
    total += measured.levels[s] = count == 0 ? 0 : sum / count / hann_exposure;
  }
  if (total > measured.floor * plan.segments()) measured.weight = hann_exposure / (0.375 * length);
}

/// The gain's logarithm runs straight from each segment's centre to the next, and is level beyond the outer ones.
void Conditioner::flatten(const Frame& frame, const NoiseEstimate<double>& noise, Complex* spectrum) const {
  const Conditioning& plan = bank_.conditioning.value();
  const std::uint32_t length = bank_.length;
  std::fill_n(spectrum, length, Complex{});
  if (noise.evidence == 0 || frame.exposure == 0) return;

  const double scale = 1 / std::sqrt(noise.remainder * gathered_noise(bank_, frame.exposure));
  const auto centre = [&](std::uint32_t s) { return (plan.edges[s] + plan.edges[s + 1]) / 2; };
  const auto apply = [&](std::uint32_t first, std::uint32_t end, double level, double level_at_end) {
    double gain = scale / std::sqrt(level);
    const double step = first == end ? 1 : std::pow(level / level_at_end, 0.5 / (end - first));
    for (std::uint32_t b = first; b < end; ++b, gain *= step) {
      const std::uint32_t k = transform_bin(b, length);
      if (plan.usable[b] != 0 && !is_missing(frame.values[k])) spectrum[k] = frame.values[k] * gain;
    }
  };
  const std::uint32_t last = plan.segments() - 1;
  apply(plan.edges.front(), centre(0), noise.bandpass[0], noise.bandpass[0]);
  for (std::uint32_t s = 0; s < last; ++s) apply(centre(s), centre(s + 1), noise.bandpass[s], noise.bandpass[s + 1]);
  apply(centre(last), plan.edges.back(), noise.bandpass[last], noise.bandpass[last]);
}

FrameReport Conditioner::finish(std::uint64_t number, Scratch& scratch) {
  Frame& frame = frames_[number % frames_.size()];
  Complex* values = frame.values.data();
  const Complex* spectrum = values;
  if (bank_.conditioning) {
    std::array<const FrameLevels<double>*, kNoiseFrames> recent{};
    const std::size_t count = std::min<std::uint64_t>(number + 1, kNoiseFrames);
    for (std::size_t i = 0; i < count; ++i) recent[i] = &levels_[(number + 1 - count + i) % levels_.size()];
    const NoiseEstimate<double> noise = estimate_noise(bank_, {recent.data(), count});
    report_noise(*bank_.conditioning, noise, frame.report);
    if (frame.report.valid_samples > 0) flatten(frame, noise, scratch.data());
    spectrum = scratch.data();
  }
  if (frame.report.valid_samples == 0) return frame.report;
  if (bank_.conditioning && (lead_shift_.empty() || frame.exciser)) {
    make_samples(frame, {scratch.data(), bank_.length});
    if (!lead_shift_.empty()) forward_(values, scratch.data());
  }
  for (std::uint32_t i = 0; i < bank_.length; ++i) {
    values[i] = lead_shift_.empty() ? values[i] * window_[i] : times(spectrum[i], lead_shift_[i]);
  }
  return frame.report;
}

void Conditioner::make_samples(Frame& frame, std::span<Complex> spectrum) const {
  const bool excises = frame.exciser && !bank_.rows_are_spectra() && frame.report.evidence > 0;
  for (Complex& bin : spectrum) bin /= bank_.length;
  if (excises && bank_.notches()) frame.exciser->notch(spectrum, frame.report);
  inverse_(spectrum.data(), frame.values.data());
  if (excises) frame.exciser->limit_impulses(frame.values, frame.report);
  if (excises && bank_.notches()) frame.exciser->follow_level(frame.values, frame.report);
}

std::size_t Conditioner::memory_bytes() const {
  return (frames_.size() * bank_.length + lead_shift_.size()) * sizeof(Complex) + 2 * window_.size() * sizeof(double) +
         levels_.size() * sizeof levels_[0];
}

}  // namespace dechirp
