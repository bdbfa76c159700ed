// A stream's own spectra, with each channel moved in time by a DM, or each spectrum in frequency by a path.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "pictures/painting.hpp"

namespace dechirp::painting {
namespace {

/// Each takes a pointer.
constexpr std::int64_t kMaxSpannedSpectra = 1 << 22;
/// Dedispersed channels are scaled alike, so that a cell's noise is this share of its mean.
constexpr float kScaledNoise = 0.125F;

float component_at(Component component, const std::byte* bytes) {
  const auto read = [bytes](auto value) {
    std::memcpy(&value, bytes, sizeof value);
    return static_cast<float>(value);
  };
  if (component == Component::f32) return read(float{});
  if (component == Component::i16) return read(std::int16_t{});
  return component == Component::i8 ? read(std::int8_t{}) : read(std::uint8_t{});
}

/// Gives the spectra as the picture shows them.
class ShiftedSpectra {
 public:
  ShiftedSpectra(const Stream& stream, const PictureRequest& request, const RecallSamples& recall)
      : stream_(stream),
        request_(request),
        channels_(stream.spectra.value()),
        value_bytes_(stream.format.bytes()),
        lowest_hz_(channels_.frequency_hz(channels_.step_hz < 0 ? channels_.count - 1 : 0)) {
    // A time series may state no width.
    const double width_hz = channels_.step_hz != 0 ? std::abs(channels_.step_hz) : 1;
    const std::int64_t last = channels_.count - 1;
    bins_ = request.path.empty() ? Bins::within(request, lowest_hz_, width_hz, 0, last)
                                 : Bins::within(request, 0, width_hz, -last, last);
    const auto [epoch, first, end] = request.range;
    check_size(static_cast<double>(end - first) * bins_.count * stream.channels, kMaxPictureValues);
    for (std::int64_t bin = 0; bin < bins_.count; ++bin) {
      const double delay = delay_samples(stream, request, bins_.frequency_hz(bin));
      check_size(end - first + std::abs(delay), kMaxSpannedSpectra);
      delays_.push_back(std::llround(delay));
    }
    const auto [least, most] = std::ranges::minmax(delays_);
    locate(recall, {epoch, first + least, end + most});
  }

  [[nodiscard]] const Bins& bins() const { return bins_; }

  void read(std::int64_t index, std::span<float> power) const {
    const std::int64_t lowest = bins_.first + shift_at(index);
    for (std::int64_t bin = 0; bin < bins_.count; ++bin) {
      const std::byte* const spectrum = spectra_[index + delays_[bin] - first_];
      const std::int64_t rank = lowest + bin;
      const bool is_known = spectrum != nullptr && rank >= 0 && rank < channels_.count;
      power[bin] = is_known ? power_in(spectrum, channels_.step_hz < 0 ? channels_.count - 1 - rank : rank) : NAN;
    }
  }

 private:
  void locate(const RecallSamples& recall, const SampleRange& range) {
    held_ = recall(range);
    first_ = range.first;
    spectra_.resize(range.end - range.first);
    for (const Excerpt& excerpt : held_.excerpts) {
      for (std::int64_t i = 0; i < excerpt.samples; ++i) {
        spectra_[excerpt.index + i - first_] = excerpt.bytes.get() + i * stream_.sample_bytes();
      }
    }
  }

  [[nodiscard]] std::int64_t shift_at(std::int64_t index) const {
    if (request_.path.empty()) return 0;
    const double shift =
        (request_.path.frequency_hz((index + 0.5) / stream_.sample_rate_hz) - lowest_hz_) / bins_.bin_hz;
    return std::llround(std::clamp(shift, -1e15, 1e15));
  }

  /// The mean of the inputs.
  [[nodiscard]] float power_in(const std::byte* spectrum, std::int64_t channel) const {
    const auto [component, is_complex] = stream_.format;
    const float zero = component == Component::u8 ? kU8Zero : 0;
    float sum = 0;
    for (std::int64_t input = 0; input < stream_.channels; ++input) {
      const std::byte* const value = spectrum + (input * channels_.count + channel) * value_bytes_;
      const float real = component_at(component, value);
      sum += is_complex ? std::norm(Iq(real - zero, component_at(component, value + value_bytes_ / 2) - zero)) : real;
    }
    return sum / stream_.channels;
  }

  const Stream& stream_;
  const PictureRequest& request_;
  const FrequencyChannels& channels_;
  std::size_t value_bytes_;
  double lowest_hz_;
  Bins bins_;
  std::vector<std::int64_t> delays_;
  Recollection held_;
  /// From the index `first_` on. Null where one is missing.
  std::vector<const std::byte*> spectra_;
  std::int64_t first_ = 0;
};

/// Welford's running mean and variance.
struct ChannelNoise {
  float count = 0;
  double mean = 0;
  double squares = 0;

  void add(float power) {
    if (!std::isfinite(power)) return;
    const double excess = power - mean;
    mean += excess / ++count;
    squares += excess * (power - mean);
  }
  /// NaN for a channel that never changes.
  [[nodiscard]] float sigmas(float power) const {
    return squares > 0 ? (power - mean) / std::sqrt(squares / count) : NAN;
  }
};

}  // namespace

Picture paint_spectra(const Stream& stream, const PictureRequest& request, const RecallSamples& recall) {
  const ShiftedSpectra spectra(stream, request, recall);
  const auto [epoch, first, end] = request.range;
  const double spectrum_s = 1 / stream.sample_rate_hz;
  Canvas canvas(request, spectra.bins(), end - first, first * spectrum_s, spectrum_s, spectrum_s);
  std::vector<float> power(spectra.bins().count);

  // The band's shape would hide a pulse, which is far weaker.
  std::vector<ChannelNoise> noise(request.dm ? power.size() : 0);
  for (std::int64_t index = first; index < end && !noise.empty(); ++index) {
    spectra.read(index, power);
    for (std::size_t bin = 0; bin < noise.size(); ++bin) noise[bin].add(power[bin]);
  }
  const float scale = kScaledNoise * std::sqrt(canvas.values_per_cell());
  for (std::int64_t index = first; index < end; ++index) {
    spectra.read(index, power);
    for (std::size_t bin = 0; bin < noise.size(); ++bin) power[bin] = 1 + scale * noise[bin].sigmas(power[bin]);
    canvas.add(power);
  }
  return canvas.finish();
}

}  // namespace dechirp::painting
