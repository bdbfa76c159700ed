// A short-time Fourier transform, after the chirp or the dispersion has been taken out coherently.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/host/fft.hpp"
#include "pictures/painting.hpp"
#include "signal/delay_law.hpp"

namespace dechirp::painting {
namespace {

constexpr std::int64_t kShortestFrame = 16;
/// Overlap and padding only smooth the picture, so they are given up where the transforms would pass this many points.
constexpr double kAmplePoints = 1 << 23;
constexpr std::int64_t kBatchSamples = 1 << 17;
/// Dedispersion transforms all of a picture's samples at once.
constexpr std::int64_t kMaxDedispersedValues = 1 << 22;

/// Frame k is centred on the sample `first + (k + 1/2) hop`.
struct Framing {
  std::int64_t length = 0;
  std::int64_t padded = 0;
  std::int64_t hop = 0;
};

std::int64_t power_of_two_from(std::int64_t least) { return std::bit_ceil(static_cast<std::uint64_t>(least)); }

Framing choose_framing(const Stream& stream, const PictureRequest& request) {
  const auto samples = static_cast<double>(request.range.end - request.range.first);
  const double band_share = std::min((request.high_hz - request.low_hz) / stream.sample_rate_hz, 1.0);
  const double balanced = std::exp2(std::round(std::log2(samples * request.rows / (band_share * request.columns)) / 2));
  const std::int64_t length =
      std::llround(std::clamp<double>(request.frame > 0 ? request.frame : balanced, kShortestFrame, kMaxPictureFrame));
  const std::int64_t hop = std::clamp<std::int64_t>(std::llround(samples / request.columns), length / 8, length / 2);
  Framing framing{length, power_of_two_from(length), hop};
  const auto points = [&] { return samples / framing.hop * framing.padded * stream.channels; };
  while (points() > kAmplePoints && framing.hop < length / 2) framing.hop = std::min(2 * framing.hop, length / 2);
  while (2 * points() <= kAmplePoints && framing.padded < 4 * length &&
         2 * framing.padded * band_share <= request.rows) {
    framing.padded *= 2;
  }
  return framing;
}

/// Scaled so that white noise has its own power in every bin.
std::vector<float> hann_window(std::int64_t length) {
  std::vector<float> window(length);
  for (std::int64_t i = 0; i < length; ++i) {
    window[i] = std::pow(std::sin(std::numbers::pi * (i + 0.5) / length), 2) / std::sqrt(3.0 * length / 8);
  }
  return window;
}

Iq phasor(double turns) {
  return std::polar(1.0F, static_cast<float>(2 * std::numbers::pi * (turns - std::round(turns))));
}

/// Gives stretches of the inputs as the picture shows them. Missing samples are zeros.
class Voltages {
 public:
  Voltages(const Stream& stream, const PictureRequest& request, std::int64_t margin, Recollection held)
      : stream_(stream), request_(request), margin_(margin), held_(std::move(held)) {}

  [[nodiscard]] double center_hz() const { return held_.center_frequency_hz; }

  [[nodiscard]] bool has(std::int64_t index) const {
    const auto excerpt = first_ending_after(index);
    return excerpt != held_.excerpts.end() && excerpt->index <= index;
  }

  /// [input][sample]
  [[nodiscard]] std::vector<AlignedVector<Iq>> read(std::int64_t first, std::int64_t count) const {
    std::vector<AlignedVector<Iq>> inputs = unpacked(first - margin_, count + 2 * margin_);
    if (request_.dm) dedisperse(inputs);
    if (!request_.path.empty()) dechirp(first, inputs);
    return inputs;
  }

 private:
  [[nodiscard]] std::vector<Excerpt>::const_iterator first_ending_after(std::int64_t index) const {
    return std::ranges::upper_bound(held_.excerpts, index, {},
                                    [](const Excerpt& excerpt) { return excerpt.index + excerpt.samples; });
  }

  [[nodiscard]] std::vector<AlignedVector<Iq>> unpacked(std::int64_t first, std::int64_t count) const {
    std::vector<AlignedVector<Iq>> inputs(stream_.channels, AlignedVector<Iq>(count));
    std::vector<Iq> values;
    for (auto excerpt = first_ending_after(first); excerpt != held_.excerpts.end(); ++excerpt) {
      const std::int64_t from = std::max(first, excerpt->index);
      const std::int64_t samples = std::min(first + count, excerpt->index + excerpt->samples) - from;
      if (samples <= 0) break;
      values.resize(samples * stream_.channels);
      const std::size_t bytes = stream_.sample_bytes();
      unpack(stream_.format, {excerpt->bytes.get() + (from - excerpt->index) * bytes, samples * bytes}, values);
      if (stream_.is_lower_sideband())
        std::ranges::transform(values, values.begin(), [](Iq x) { return std::conj(x); });
      for (std::uint32_t input = 0; input < stream_.channels; ++input) {
        for (std::int64_t i = 0; i < samples; ++i)
          inputs[input][from - first + i] = values[i * stream_.channels + input];
      }
    }
    return inputs;
  }

  void dechirp(std::int64_t first, std::vector<AlignedVector<Iq>>& inputs) const {
    const double sample_s = 1 / stream_.sample_rate_hz;
    double turns = 0;
    for (std::int64_t i = 0; i < std::ssize(inputs.front()); ++i) {
      const Iq factor = phasor(-turns);
      for (AlignedVector<Iq>& input : inputs) input[i] *= factor;
      turns += (request_.path.frequency_hz((first + i + 0.5) * sample_s) - center_hz()) * sample_s;
    }
  }

  /// Takes the margin off the start.
  void dedisperse(std::vector<AlignedVector<Iq>>& inputs) const {
    const std::int64_t length = power_of_two_from(std::ssize(inputs.front()));
    const Fft<float> forward(length, Direction::forward);
    const Fft<float> inverse(length, Direction::inverse);
    AlignedVector<Iq> spectrum(length);
    for (AlignedVector<Iq>& input : inputs) {
      input.resize(length);
      forward(input.data(), spectrum.data());
      for (std::int64_t bin = 0; bin < length; ++bin) {
        const double hz = center_hz() + (bin < length / 2 ? bin : bin - length) * stream_.sample_rate_hz / length;
        const bool is_shown = hz >= request_.low_hz && hz <= request_.high_hz;
        const double turns =
            is_shown ? *request_.dm * turns_per_dm(hz - request_.reference_hz, request_.reference_hz) : 0;
        spectrum[bin] *= phasor(-turns) / static_cast<float>(length);
      }
      inverse(spectrum.data(), input.data());
      input.erase(input.begin(), input.begin() + margin_);
    }
  }

  const Stream& stream_;
  const PictureRequest& request_;
  /// What dedispersion reads on either side.
  std::int64_t margin_;
  Recollection held_;
};

/// The mean power of the inputs in one frame.
class FrameSpectrum {
 public:
  FrameSpectrum(const Framing& framing, const Bins& bins)
      : bins_(bins),
        window_(hann_window(framing.length)),
        fft_(framing.padded, Direction::forward),
        frame_(framing.padded),
        spectrum_(framing.padded) {}

  void compute(const std::vector<AlignedVector<Iq>>& inputs, std::int64_t offset, std::span<float> power) {
    std::ranges::fill(power, 0.0F);
    const float share = 1.0F / inputs.size();
    const std::int64_t mask = std::ssize(spectrum_) - 1;
    for (const AlignedVector<Iq>& input : inputs) {
      for (std::size_t i = 0; i < window_.size(); ++i) frame_[i] = input[offset + i] * window_[i];
      fft_(frame_.data(), spectrum_.data());
      for (std::int64_t i = 0; i < bins_.count; ++i) power[i] += share * std::norm(spectrum_[(bins_.first + i) & mask]);
    }
  }

 private:
  Bins bins_;
  std::vector<float> window_;
  Fft<float> fft_;
  AlignedVector<Iq> frame_;
  AlignedVector<Iq> spectrum_;
};

std::int64_t dedispersion_margin(const Stream& stream, const PictureRequest& request, std::int64_t samples) {
  if (!request.dm) return 0;
  const double margin = std::ceil(std::max(std::abs(delay_samples(stream, request, request.low_hz)),
                                           std::abs(delay_samples(stream, request, request.high_hz))));
  check_size((samples + 2 * margin) * stream.channels, kMaxDedispersedValues);
  return std::llround(margin);
}

}  // namespace

Picture paint_voltages(const Stream& stream, const PictureRequest& request, const RecallSamples& recall) {
  const auto [epoch, first, end] = request.range;
  check_size(static_cast<double>(end - first) * stream.channels, kMaxPictureValues);
  const Framing framing = choose_framing(stream, request);
  const auto [length, padded, hop] = framing;
  const std::int64_t frames = divide_up(end - first, hop);
  const std::int64_t start = first + (hop - length) / 2;
  const std::int64_t samples = (frames - 1) * hop + length;
  const std::int64_t margin = dedispersion_margin(stream, request, samples);
  const Voltages voltages(stream, request, margin, recall({epoch, start - margin, start + samples + margin}));

  const double rate_hz = stream.sample_rate_hz;
  const double origin_hz = request.path.empty() ? voltages.center_hz() : 0;
  const Bins bins = Bins::within(request, origin_hz, rate_hz / padded, -padded / 2, padded / 2 - 1);
  Canvas canvas(request, bins, frames, first / rate_hz, hop / rate_hz, length / rate_hz);
  FrameSpectrum spectrum(framing, bins);
  std::vector<float> power(bins.count);
  const std::int64_t batch = request.dm ? frames : divide_up(std::max(kBatchSamples, length), hop);
  for (std::int64_t done = 0; done < frames; done += batch) {
    const std::int64_t count = std::min(batch, frames - done);
    const std::vector<AlignedVector<Iq>> inputs = voltages.read(start + done * hop, (count - 1) * hop + length);
    for (std::int64_t frame = 0; frame < count; ++frame) {
      if (voltages.has(start + (done + frame) * hop + length / 2)) {
        spectrum.compute(inputs, frame * hop, power);
      } else {
        std::ranges::fill(power, NAN);
      }
      canvas.add(power);
    }
  }
  return canvas.finish();
}

}  // namespace dechirp::painting
