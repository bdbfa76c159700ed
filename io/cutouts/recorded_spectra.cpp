#include "io/cutouts/recorded_spectra.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "kernels/host/fft.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kValuesAtOnce = 4 << 20;
constexpr std::size_t kMostSpectraAtOnce = 8192;
constexpr std::size_t kReadBytes = 1 << 20;

std::uint32_t input_channels(const Stream& stream) { return stream.spectra ? stream.spectra->count : 1; }

/// Gathers consecutive samples into the powers of one spectrum, summed over polarisations.
class Spectrometer {
 public:
  Spectrometer(const Stream& stream, std::uint32_t length, std::uint32_t bins)
      : stream_(stream),
        length_(length),
        bins_(bins),
        row_(std::size_t{stream.channels} * input_channels(stream)),
        samples_(row_ * length),
        series_(length),
        transform_(length),
        powers_(std::size_t{input_channels(stream)} * bins),
        fft_(length, Direction::forward) {}

  /// `bytes` starts at sample `place` of a spectrum, and does not pass its end. Returns whether that is now whole.
  bool add(std::span<const std::byte> bytes, std::size_t place) {
    const std::size_t count = bytes.size() / stream_.sample_bytes();
    if (place == 0) held_ = 0;
    unpack(stream_.format, bytes, std::span(samples_).subspan(place * row_, count * row_));
    held_ += count;
    return std::exchange(held_, place + count == length_ ? 0 : held_) == length_;
  }

  /// [input's frequency channel][bin].
  const std::vector<float>& powers() {
    std::ranges::fill(powers_, 0);
    const std::size_t channels = input_channels(stream_);
    for (std::size_t first = 0; first < row_; first += channels) {
      if (stream_.carries_powers()) {
        for (std::size_t channel = 0; channel < channels; ++channel)
          powers_[channel] += samples_[first + channel].real();
      } else {
        for (std::size_t channel = 0; channel < channels; ++channel) add_transform(first + channel, channel);
      }
    }
    return powers_;
  }

 private:
  void add_transform(std::size_t column, std::size_t channel) {
    for (std::size_t n = 0; n < length_; ++n) series_[n] = samples_[n * row_ + column];
    fft_(series_.data(), transform_.data());
    for (std::size_t bin = 0; bin < bins_; ++bin) powers_[channel * bins_ + bin] += std::norm(transform_[bin]);
  }

  const Stream& stream_;
  std::size_t length_;
  std::size_t bins_;
  std::size_t row_;
  std::size_t held_ = 0;
  std::vector<Iq> samples_;
  AlignedVector<Iq> series_;
  AlignedVector<Iq> transform_;
  std::vector<float> powers_;
  Fft<float> fft_;
};

}  // namespace

std::vector<RecordedEpoch> list_epochs(const std::string& path, const ReadOptions& options) {
  ReadOptions whole = options;
  whole.start_s = 0;
  whole.duration_s.reset();
  const std::unique_ptr<FileRecording> recording = open_recording(path, whole);
  std::vector<RecordedEpoch> epochs;
  std::int64_t position = 0;
  try {
    for (FileRecording::Run run = recording->skip(); run.samples > 0; run = recording->skip()) {
      const Segment& start = run.start;
      const std::int64_t jump = epochs.empty() ? -1 : start.index - epochs.back().end_index;
      position += std::max<std::int64_t>(jump, 0);
      if (jump < 0 || start.center_frequency_hz != epochs.back().center_frequency_hz)
        epochs.push_back({position, start.index, start.index, start.center_frequency_hz});
      epochs.back().end_index = start.index + run.samples;
      position += run.samples;
    }
  } catch (const InputError&) {
    // A damaged recording is searched, and so cut out, as far as it is whole.
    if (epochs.empty()) throw;
  }
  const double start = std::round(options.start_s * recording->info().sample_rate_hz.value_or(0));
  std::erase_if(epochs, [&](const RecordedEpoch& epoch) {
    return static_cast<double>(epoch.position + epoch.end_index - epoch.first_index) <= start;
  });
  return epochs;
}

RecordedSpectra::RecordedSpectra(std::string path, ReadOptions options, Stream stream, const RecordedEpoch& epoch,
                                 const Shape& shape)
    : path_(std::move(path)),
      options_(std::move(options)),
      stream_(std::move(stream)),
      epoch_(epoch),
      shape_(shape),
      bins_(stream_.format.is_complex ? shape.length : std::max(shape.length / 2, 1U)) {
  const double bin_hz = (stream_.is_lower_sideband() ? -1 : 1) * stream_.sample_rate_hz / shape.length;
  const auto frequency_hz = [&](std::uint32_t place) {
    const std::uint32_t channel = place / bins_;
    const double bin = place % bins_;
    const double center_hz = stream_.spectra ? stream_.spectra->frequency_hz(channel) : stream_.center_frequency_hz;
    return center_hz + bin_hz * (2 * bin < shape.length ? bin : bin - shape.length);
  };
  for (std::uint32_t place = 0; place < input_channels(stream_) * bins_; ++place) {
    if (const double hz = frequency_hz(place); hz > shape.low_hz && hz <= shape.high_hz) places_.push_back(place);
  }
  std::ranges::sort(places_, std::greater{}, frequency_hz);
  std::ranges::transform(places_, std::back_inserter(frequencies_hz_), frequency_hz);
}

void RecordedSpectra::read(std::int64_t first, std::int64_t end, const Take& take) const {
  const std::int64_t length = shape_.length;
  const std::int64_t first_sample = std::max(shape_.origin + first * length, epoch_.first_index);
  const std::int64_t end_sample = std::min(shape_.origin + end * length, epoch_.end_index);
  if (first_sample >= end_sample) return;
  ReadOptions options = options_;
  options.start_s = static_cast<double>(epoch_.position + first_sample - epoch_.first_index) / stream_.sample_rate_hz;
  options.duration_s.reset();
  const std::unique_ptr<FileRecording> recording = open_recording(path_, options);

  const std::size_t channels = places_.size();
  const std::size_t sample_bytes = stream_.sample_bytes();
  const auto at_once =
      static_cast<std::int64_t>(std::clamp<std::size_t>(kValuesAtOnce / channels, 1, kMostSpectraAtOnce));
  Spectrometer spectrometer(stream_, shape_.length, bins_);
  std::vector<float> values;
  std::int64_t held_from = 0;
  const auto keep = [&](std::int64_t spectrum) {
    if (!values.empty() && spectrum >= held_from + at_once) {
      take(held_from, values);
      values.clear();
    }
    if (values.empty()) held_from = spectrum;
    values.resize((spectrum - held_from + 1) * channels, std::numeric_limits<float>::quiet_NaN());
    const std::vector<float>& powers = spectrometer.powers();
    std::ranges::transform(places_, &values[values.size() - channels], [&](std::uint32_t at) { return powers[at]; });
  };

  for (std::int64_t index = first_sample; index < end_sample;) {
    const Block block = recording->read(std::min<std::size_t>(kReadBytes / sample_bytes + 1, end_sample - index));
    if (block.samples.empty() || block.index.value_or(index) < index) break;
    index = block.index.value_or(index);
    for (std::span<const std::byte> rest = block.samples; !rest.empty() && index < end_sample;) {
      const std::int64_t since = index - shape_.origin - first * length;
      const std::size_t count = std::min<std::size_t>(length - since % length, rest.size() / sample_bytes);
      if (spectrometer.add(rest.first(count * sample_bytes), since % length)) keep(first + since / length);
      rest = rest.subspan(count * sample_bytes);
      index += static_cast<std::int64_t>(count);
    }
  }
  if (!values.empty()) take(held_from, values);
}

}  // namespace dechirp
