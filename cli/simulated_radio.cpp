#include "cli/simulated_radio.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dechirp/error.hpp"
#include "io/recordings/utc.hpp"
#include "signal/delay_law.hpp"

namespace dechirp {
namespace {

constexpr double kDefaultRateHz = 2.5e6;
/// Pulses ring on either side of their sweep.
constexpr double kRingingSamples = 4096;

/// Well above the quantisation step, and well below the largest value.
double noise_rms(Component component) {
  if (component == Component::f32) return 1;
  return component == Component::i16 ? 256 : 12;
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw InputError(otherwise);
}

std::int64_t to_samples(double count) { return std::llround(std::min(count, static_cast<double>(kMaxIndex))); }

}  // namespace

SimulatedRadio::SimulatedRadio(SimulationOptions options, const StreamFacts& stream)
    : options_(std::move(options)),
      info_{stream.format.value_or(SampleFormat{Component::i16}), stream.channels.value_or(1),
            stream.sample_rate_hz.value_or(kDefaultRateHz), stream.center_frequency_hz},
      noise_{*info_.sample_rate_hz, stream.center_frequency_hz.value_or(0), noise_rms(info_.format.component)},
      length_(options_.duration_s ? to_samples(*options_.duration_s * noise_.sample_rate_hz) : kMaxIndex) {
  require(length_ > 0, "--duration must hold at least one sample.");
  if (options_.duration_s) info_.samples = length_;
  require(std::abs(options_.snr_db) <= 200, "--snr-db must be from -200 to 200.");
  require(options_.chirp_length > 0, "--chirp-length must be at least 1.");
  const double rate_hz = noise_.sample_rate_hz;
  const std::size_t signals = options_.chirp_rates_hz_per_s.size() + options_.pulse_dms.size();
  spacing_ = options_.period_s * rate_hz / std::max<std::size_t>(signals, 1);
  require(spacing_ >= (options_.chirp_rates_hz_per_s.empty() ? 1 : options_.chirp_length),
          "--period is too short to hold each signal once.\nRaise it, or lower --chirp-length.");

  double reach = options_.chirp_length;
  for (const double dm : options_.pulse_dms) {
    const double lowest_hz = noise_.center_frequency_hz - rate_hz / 2;
    require(lowest_hz > 0, "--pulse needs a --frequency above half the rate, such as 1420e6.");
    const double delay_s = std::abs(dm_delay_s(dm, lowest_hz, noise_.center_frequency_hz));
    reach = std::max(reach, 2 * delay_s * rate_hz + kRingingSamples);
  }
  require(reach / spacing_ < 1000, "The pulses are far longer than the time between them.\nRaise --period.");
  reach_ = to_samples(reach);
}

Scene SimulatedRadio::planted(std::int64_t first, std::int64_t last) const {
  Scene scene = noise_;
  const std::size_t chirps = options_.chirp_rates_hz_per_s.size();
  const std::size_t signals = chirps + options_.pulse_dms.size();
  if (signals == 0) return scene;

  const double energy = std::pow(10, options_.snr_db / 10) * noise_.noise_rms * noise_.noise_rms;
  const std::int64_t length = options_.chirp_length;
  for (std::int64_t turn = to_samples(std::max(0.0, first / spacing_ - 1));; ++turn) {
    const std::int64_t place = to_samples((static_cast<double>(turn) + 0.5) * spacing_);
    if (place >= std::min(last, length_)) return scene;
    if (place < first) continue;
    if (const std::size_t signal = turn % signals; signal < chirps) {
      // Off centre, as a signal at 0 Hz could be taken for the receiver's own offset.
      scene.chirps.push_back({.start = place - place % length,
                              .length = length,
                              .offset_hz = noise_.sample_rate_hz / 8,
                              .rate_hz_per_s = options_.chirp_rates_hz_per_s[signal],
                              .amplitude = std::sqrt(energy / length)});
    } else {
      scene.pulses.push_back({static_cast<double>(place), options_.pulse_dms[signal - chirps], energy});
    }
  }
}

Block SimulatedRadio::read(std::size_t count) {
  const auto taken = std::min(static_cast<std::int64_t>(count), length_ - position_);
  if (taken == 0) return {};
  Scene scene = planted(position_ - reach_, position_ + taken + reach_);
  channel_.resize(taken);
  interleaved_.resize(taken * info_.channels);
  for (std::uint32_t channel = 0; channel < info_.channels; ++channel) {
    scene.seed = options_.seed + (std::uint64_t{channel} << 32);
    render(scene, position_, channel_);
    for (std::size_t i = 0; i < channel_.size(); ++i) interleaved_[i * info_.channels + channel] = channel_[i];
  }
  bytes_.resize(taken * info_.sample_bytes());
  pack(info_.format, interleaved_, bytes_);
  if (!start_time_ns_) start_time_ns_ = now_ns();
  const std::int64_t index = std::exchange(position_, position_ + taken);
  return {bytes_, index, seconds_after(start_time_ns_, index / static_cast<long double>(noise_.sample_rate_hz)),
          info_.center_frequency_hz};
}

}  // namespace dechirp
