#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "io/recordings/readers/container.hpp"
#include "signal/stream.hpp"

namespace dechirp {

/// A stretch of a recording with one tuning, whose index never steps back.
struct RecordedEpoch {
  /// Of its first sample, counted from the recording's first with the gaps.
  std::int64_t position = 0;
  std::int64_t first_index = 0;
  std::int64_t end_index = 0;
  std::optional<double> center_frequency_hz{};
};

/// Those that a search with these options meets, in order, but each from its very start to its very end.
std::vector<RecordedEpoch> list_epochs(const std::string& path, const ReadOptions& options);

/// Spectra of total power from one epoch of a recording, with the highest frequency first. Voltages are transformed.
class RecordedSpectra {
 public:
  /// `values` is [spectrum][channel], from spectrum `first` on. What the recording lacks is NaN.
  using Take = std::function<void(std::int64_t first, std::span<const float> values)>;

  struct Shape {
    /// The input samples in one spectrum: 1 for an input of powers.
    std::uint32_t length = 1;
    /// The input sample at which spectrum 0 starts.
    std::int64_t origin = 0;
    /// Channels outside these are left out.
    double low_hz = 0;
    double high_hz = 0;
  };

  RecordedSpectra(std::string path, ReadOptions options, Stream stream, const RecordedEpoch& epoch, const Shape& shape);

  [[nodiscard]] const std::vector<double>& frequencies_hz() const { return frequencies_hz_; }
  /// The input's frequency channel that a channel comes from.
  [[nodiscard]] std::uint32_t input_channel(std::size_t channel) const { return places_[channel] / bins_; }

  /// Opens the recording, and passes on the spectra [first, end) that lie in the epoch, a few megabytes at a time.
  void read(std::int64_t first, std::int64_t end, const Take& take) const;

 private:
  std::string path_;
  ReadOptions options_;
  Stream stream_;
  RecordedEpoch epoch_;
  Shape shape_;
  /// That each of the input's frequency channels is split into.
  std::uint32_t bins_;
  std::vector<double> frequencies_hz_;
  /// Of each channel, in [input's frequency channel][bin].
  std::vector<std::uint32_t> places_;
};

}  // namespace dechirp
