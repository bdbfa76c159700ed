#include "pipeline/diagnosis/excerpt_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kernels/host/arithmetic.hpp"
#include "kernels/operations/coherent_bank.hpp"
#include "pipeline/diagnosis/format_guess.hpp"

namespace dechirp {
namespace {

constexpr std::array kAudioRatesHz{8e3,     11025.0, 16e3,    22050.0, 24e3,     32e3,
                                   44100.0, 48e3,    88200.0, 96e3,    176400.0, 192e3};

/// The variances of one input's I and Q.
std::array<double, 2> part_variances(std::span<const Iq> samples, std::size_t input, std::size_t inputs) {
  const double count = static_cast<double>(samples.size()) / static_cast<double>(inputs);
  std::complex<double> sum;
  std::array<double, 2> squares{};
  for (std::size_t n = input; n < samples.size(); n += inputs) {
    // Counting from the first keeps a constant's variance at exactly 0.
    const std::complex<double> value(samples[n] - samples[input]);
    sum += value;
    squares = {squares[0] + value.real() * value.real(), squares[1] + value.imag() * value.imag()};
  }
  return {squares[0] / count - std::pow(sum.real() / count, 2), squares[1] / count - std::pow(sum.imag() / count, 2)};
}

/// The samples at the limit of a converter that is narrower than the format. Coarse samples, and signals without noise,
/// are often at their largest value too, but take few others.
std::size_t count_at_own_limit(std::span<const Iq> samples, double least_share) {
  constexpr std::ptrdiff_t kLeastLevels = 48;
  float low = 0;
  float high = 0;
  for (const Iq sample : samples) {
    low = std::min({low, sample.real(), sample.imag()});
    high = std::max({high, sample.real(), sample.imag()});
  }
  const auto is_limit = [&](float part) { return part != 0 && (part == low || part == high); };
  const std::size_t count =
      std::ranges::count_if(samples, [&](Iq z) { return is_limit(z.real()) || is_limit(z.imag()); });
  if (static_cast<double>(count) < least_share * static_cast<double>(samples.size())) return 0;
  std::vector<float> levels;
  for (const Iq sample : samples) {
    if (std::isfinite(sample.real())) levels.push_back(sample.real());
  }
  std::ranges::sort(levels);
  return std::unique(levels.begin(), levels.end()) - levels.begin() >= kLeastLevels ? count : 0;
}

}  // namespace

ExcerptFaults::ExcerptFaults(const Stream& stream) : stream_(stream) {
  if (stream.format.is_complex && std::ranges::count(kAudioRatesHz, stream.sample_rate_hz) > 0) {
    transform_.emplace(kFullSamples, Direction::forward);
  }
}

std::optional<Diagnosis> ExcerptFaults::find(std::span<const std::byte> bytes) const {
  if (is_constant(bytes)) {
    const bool is_zero = std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{}; });
    return Diagnosis{std::string(kConstantSamples),
                     fmt::format("the samples are all {}, so there is nothing to find. Check that the receiver is "
                                 "connected and running, and that its gain is not at zero.",
                                 is_zero ? "zeros" : "one constant value")};
  }
  if (auto fault = wrong_format(bytes)) return fault;
  std::vector<Iq> samples(bytes.size() / stream_.format.bytes());
  const std::size_t at_rails = unpack(stream_.format, bytes, samples);
  if (auto fault = dead_part(samples)) return fault;
  if (auto fault = stereo_audio(samples)) return fault;
  return clipping(samples, at_rails);
}

bool ExcerptFaults::is_constant(std::span<const std::byte> bytes) const {
  const std::size_t step = stream_.sample_bytes();
  return bytes.size() <= step || std::memcmp(bytes.data(), &bytes[step], bytes.size() - step) == 0;
}

std::optional<Diagnosis> ExcerptFaults::wrong_format(std::span<const std::byte> bytes) const {
  const std::optional<std::string> name = likelier_format(stream_, bytes);
  if (!name) return std::nullopt;
  std::string remedy = "Check input.format, or --format for a recording.";
  if (parse_sample_format(*name)) {
    remedy = fmt::format("Set input.format = \"{0}\", or give --format {0} for a recording.", *name);
    // VDIF is decoded to either format by its own rule, so each would look like the other.
    if (stream_.format.component != Component::i16 && stream_.format.component != Component::f32 &&
        name->ends_with('8')) {
      remedy += fmt::format(
          " But if they are VDIF, its sender wrote signed bytes against the standard, and only framing = \"raw\" reads "
          "those: give --packets framing=raw --packets header_bytes=32 --format {}.",
          SampleFormat{Component::i8, stream_.format.is_complex}.name());
    }
  } else if (name->ends_with("_be")) {
    remedy =
        "Their bytes are swapped. For packets, change input.byte_order; for a recording, state that format in a SigMF "
        "file.";
  } else if (!name->empty()) {
    remedy = "Convert them, or state that format in a SigMF file.";
  }
  return Diagnosis{"wrong_format",
                   fmt::format("the samples are read as {}, but look like {}. {}", stream_.format.name(),
                               name->empty() ? "another format" : *name, remedy)};
}

std::optional<Diagnosis> ExcerptFaults::dead_part(std::span<const Iq> samples) const {
  // 26 dB, which leaves room for a dead converter's last bit.
  constexpr double kDeadRatio = 400;
  for (std::size_t input = 0; input < stream_.channels; ++input) {
    const auto [i, q] = part_variances(samples, input, stream_.channels);
    if (i == 0 && q == 0) {
      return Diagnosis{"dead_input", fmt::format("input {}, counted from 0, is dead: its value never changes. Check "
                                                 "its cable, and input.channels.",
                                                 input)};
    }
    if (!stream_.format.is_complex || !(std::max(i, q) > kDeadRatio * std::min(i, q))) continue;
    return Diagnosis{"dead_i_or_q",
                     fmt::format("{}{} is dead, so every signal has a mirror image. Check the receiver's wiring and "
                                 "input.format; real samples need a format such as {}.",
                                 i > q ? "Q" : "I", stream_.channels > 1 ? fmt::format(" of input {}", input) : "",
                                 SampleFormat{stream_.format.component, false}.name())};
  }
  return std::nullopt;
}

std::optional<Diagnosis> ExcerptFaults::clipping(std::span<const Iq> samples, std::size_t at_rails) const {
  // A chirp or a carrier that overdrives the converter by only 0.5 dB puts 0.4 of the samples on the rails.
  constexpr double kHeavyShare = 0.5;
  const double share = static_cast<double>(std::max(at_rails, count_at_own_limit(samples, kHeavyShare))) /
                       static_cast<double>(samples.size());
  if (share < kHeavyShare) return std::nullopt;
  return Diagnosis{std::string(kClipping), fmt::format("about {:.0f}% of the samples are clipped, which hides weak "
                                                       "signals and makes false ones. Lower the receiver's gain.",
                                                       100 * share)};
}

/// Two microphones hear much the same, so the spectrum is its own mirror image. In true I and Q the two sides are
/// independent, and their powers differ by half of their sum or more.
std::optional<Diagnosis> ExcerptFaults::stereo_audio(std::span<const Iq> samples) const {
  constexpr double kMostAsymmetry = 0.3;
  // An offset that wanders is symmetric too.
  constexpr std::size_t kFirstBin = 3;
  if (!transform_ || samples.size() < kFullSamples * stream_.channels) return std::nullopt;
  static const std::vector<float> kWindow = hann_window(kFullSamples);
  AlignedVector<Iq> frame(kFullSamples);
  AlignedVector<Iq> spectrum(kFullSamples);
  for (std::size_t n = 0; n < kFullSamples; ++n) frame[n] = samples[n * stream_.channels] * kWindow[n];
  (*transform_)(frame.data(), spectrum.data());
  double difference = 0;
  double sum = 0;
  for (std::size_t bin = kFirstBin; bin < kFullSamples / 2; ++bin) {
    const double above = power_of(spectrum[bin]);
    const double below = power_of(spectrum[kFullSamples - bin]);
    difference += std::abs(above - below);
    sum += above + below;
  }
  if (!(difference < kMostAsymmetry * sum)) return std::nullopt;
  return Diagnosis{"stereo_audio",
                   fmt::format("the spectrum is its own mirror image, as when stereo audio is taken for I and Q. For "
                               "audio, set input.format = \"{0}\" and input.channels = {1}, or give --format {0}.",
                               SampleFormat{stream_.format.component, false}.name(), 2 * stream_.channels)};
}

}  // namespace dechirp
