#include "scan/whiten.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>

namespace dechirp::scan {
namespace {

/// A signal may be in a bin for the rest of the time, and still not count as background.
constexpr double kQuietShare = 0.3;
/// Stands for the noise of a recording that has none.
constexpr float kLeastBackground = 1e-6F;
constexpr std::size_t kMostFrames = 2048;
constexpr std::size_t kSmoothedBins = 17;

/// Frames lie at irregular steps, so that they do not keep time with a signal that repeats. Digital silence says
/// nothing of the noise, and gets none.
std::vector<const Iq*> choose_frames(std::span<const Iq> samples, std::size_t bins) {
  const std::size_t count = std::min(2 * samples.size() / bins, kMostFrames);
  const double step = static_cast<double>(samples.size() - bins) / count;
  std::vector<const Iq*> frames;
  for (std::size_t i = 0; i < count; ++i) {
    const double jitter = std::fmod(i * std::numbers::phi, 1.0);
    const std::span<const Iq> frame = samples.subspan(static_cast<std::size_t>((i + jitter) * step), bins);
    if (std::ranges::adjacent_find(frame, std::not_equal_to{}) != frame.end()) frames.push_back(frame.data());
  }
  if (frames.empty()) frames.push_back(samples.data());
  return frames;
}

/// [bin][frame]
std::vector<float> spectrogram(std::span<const Iq* const> frames, std::size_t bins) {
  Periodogram periodogram(bins);
  std::vector<float> powers(bins * frames.size());
  for (std::size_t frame = 0; frame < frames.size(); ++frame) {
    const std::span<const float> spectrum = periodogram(frames[frame]);
    for (std::size_t bin = 0; bin < bins; ++bin) powers[bin * frames.size() + frame] = spectrum[bin];
  }
  return powers;
}

std::vector<float> running_median(std::span<const float> values, std::size_t width) {
  std::vector<float> medians(values.size());
  std::vector<float> near(width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t k = 0; k < width; ++k) near[k] = values[(i + k + values.size() - width / 2) % values.size()];
    medians[i] = quantile(near, 0.5);
  }
  return medians;
}

}  // namespace

/// Each bin takes the steadiest estimate that it agrees with: the whole band's, its neighbours' or its own. The scatter
/// of its own would otherwise cost sensitivity.
std::vector<float> background(std::span<const Iq> samples, std::size_t bins) {
  std::vector<float> powers = spectrogram(choose_frames(samples, bins), bins);
  const std::size_t frames = powers.size() / bins;
  const double quiet_power = -std::log(1 - kQuietShare);
  std::vector<float> own(bins);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const double level = quantile(std::span(powers).subspan(bin * frames, frames), kQuietShare) / quiet_power;
    own[bin] = std::max(static_cast<float>(level), kLeastBackground);
  }
  const double scatter = std::sqrt(kQuietShare / (1 - kQuietShare) / frames) / quiet_power;
  const std::size_t width = std::min(kSmoothedBins, bins / 4 + 1);
  const std::vector<float> smooth = running_median(own, width);
  const float whole = quantile(powers = own, 0.5);
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const bool is_flat = std::abs(std::log(smooth[bin] / whole)) < 4 * scatter / std::sqrt(width / 2.0);
    const float near = is_flat ? whole : smooth[bin];
    if (std::abs(std::log(own[bin] / near)) < 4 * scatter) own[bin] = near;
  }
  return own;
}

Samples whiten(std::span<const Iq> samples, std::span<const float> background) {
  Samples values(std::bit_ceil(samples.size() + kFilterRoom));
  std::ranges::copy(samples, values.begin());
  Samples spectrum;
  fourier(values, spectrum);
  const std::size_t per_bin = spectrum.size() / background.size();
  for (std::size_t bin = 0; bin < background.size(); ++bin) {
    double gain = 1 / std::sqrt(background[bin]) / spectrum.size();
    const double step = std::pow(background[bin] / background[(bin + 1) % background.size()], 0.5 / per_bin);
    for (Iq& value : std::span(spectrum).subspan(bin * per_bin, per_bin)) {
      value *= static_cast<float>(gain);
      gain *= step;
    }
  }
  fourier(spectrum, values, Direction::inverse);
  values.resize(samples.size());
  return values;
}

}  // namespace dechirp::scan
