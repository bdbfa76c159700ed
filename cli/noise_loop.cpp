#include "cli/noise_loop.hpp"

#include <algorithm>
#include <numbers>
#include <random>

namespace dechirp {
namespace {

constexpr std::int64_t kPiece = 1 << 16;

/// The sum of four random bytes. Seconds of a survey are too many values for anything slower.
float nearly_normal(std::uint32_t bits) {
  constexpr float kMean = 510;
  constexpr float kDeviation = 147.8F;
  const std::uint32_t pairs = (bits & 0xFF00FFU) + (bits >> 8U & 0xFF00FFU);
  return (static_cast<float>((pairs & 0xFFFFU) + (pairs >> 16U)) - kMean) / kDeviation;
}

std::vector<std::byte> render_spectra(const InputSettings& input, std::uint64_t seed, std::int64_t samples) {
  std::vector<std::byte> bytes(samples * input.sample_bytes());
  const std::size_t value_bytes = input.format.bytes();
  constexpr auto kComponentRms = static_cast<float>(kWireNoiseRms / std::numbers::sqrt2);
  // Knuth's multiplier, and only the high bits.
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0> random(seed);
  const auto next = [&] { return nearly_normal(random() >> 32U); };
  std::vector<Iq> values;
  for (std::size_t first = 0; first * value_bytes < bytes.size(); first += kPiece) {
    values.resize(std::min<std::size_t>(kPiece, bytes.size() / value_bytes - first));
    for (Iq& value : values) {
      value = input.carries_powers() ? Iq(kWirePower + kWirePowerRms * next()) : Iq{next(), next()} * kComponentRms;
    }
    pack(input.format, values, std::span(bytes).subspan(first * value_bytes, values.size() * value_bytes));
  }
  return bytes;
}

}  // namespace

std::vector<std::byte> render_wire(const InputSettings& input, const Scene& scene, std::int64_t samples) {
  if (input.spectra) return render_spectra(input, scene.seed, samples);
  std::vector<std::byte> bytes(samples * input.sample_bytes());
  std::vector<Iq> channel;
  std::vector<Iq> interleaved;
  Scene heard = scene;
  for (std::int64_t first = 0; first < samples; first += kPiece) {
    channel.resize(std::min(kPiece, samples - first));
    interleaved.resize(channel.size() * input.channels);
    for (std::uint32_t c = 0; c < input.channels; ++c) {
      heard.seed = scene.seed + c;
      render(heard, first, channel);
      for (std::size_t i = 0; i < channel.size(); ++i) {
        interleaved[i * input.channels + c] = channel[i] * static_cast<float>(kWireNoiseRms / scene.noise_rms);
      }
    }
    pack(input.format, interleaved,
         std::span(bytes).subspan(first * input.sample_bytes(), channel.size() * input.sample_bytes()));
  }
  return bytes;
}

NoiseLoop::NoiseLoop(const InputSettings& input, const Scene& scene, std::int64_t period, std::int64_t longest_block)
    : NoiseLoop(input, render_wire(input, scene, period), longest_block) {}

NoiseLoop::NoiseLoop(const InputSettings& input, std::vector<std::byte> period, std::int64_t longest_block)
    : period_(static_cast<std::int64_t>(period.size() / input.sample_bytes())),
      sample_bytes_(input.sample_bytes()),
      bytes_(std::move(period)) {
  const std::size_t period_bytes = bytes_.size();
  bytes_.resize(period_bytes + longest_block * sample_bytes_);
  for (std::size_t i = period_bytes; i < bytes_.size(); ++i) bytes_[i] = bytes_[i - period_bytes];
}

}  // namespace dechirp
