#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "pictures/sample_store.hpp"

namespace dechirp {

/// The most values that one picture reads: samples, times inputs, times the frequency channels that it shows.
inline constexpr std::int64_t kMaxPictureValues = 1 << 24;
inline constexpr std::int64_t kMaxPictureFrame = 1 << 18;

/// A frequency that changes with time, in straight lines through its points and on past either end.
struct FrequencyPath {
  /// None, or at least two in order of time.
  std::vector<TrackPoint> points{};
  /// If above 0, it starts again from its first point this often.
  double period_s = 0;

  [[nodiscard]] bool empty() const { return points.empty(); }
  [[nodiscard]] double frequency_hz(double time_s) const;
};

struct PictureRequest {
  SampleRange range{};
  /// On the sky, or with a path, from that.
  double low_hz = 0;
  double high_hz = 0;
  /// The most that are wanted.
  std::int64_t columns = 1;
  std::int64_t rows = 1;
  /// The samples in a transform of voltages. With 0, time and frequency get the same resolution in pixels.
  std::int64_t frame = 0;
  /// Is taken out, so that a signal which follows it becomes a level line.
  FrequencyPath path{};
  /// Is taken out, so that a pulse stands upright at the time when it arrives at `reference_hz`.
  std::optional<double> dm{};
  double reference_hz = 0;
};

/// Power against time and frequency. A cell is the mean over its time and the peak over its frequencies, or with a DM
/// the mean over both.
struct Picture {
  /// Of the first cell's edges.
  double start_s = 0;
  double low_hz = 0;
  double column_s = 0;
  double row_hz = 0;
  /// The duration of a transform, or of a spectrum.
  double frame_s = 0;
  std::int64_t rows = 0;
  /// [column][row], lowest frequency first, in the samples' own units. NaN where there are no samples.
  std::vector<float> power{};
};

/// Gives what there is of a range, and throws if that is nothing.
using RecallSamples = std::function<Recollection(const SampleRange&)>;

/// Throws InputError for a request that is too large, or outside the band.
Picture draw_picture(const Stream& stream, const PictureRequest& request, const RecallSamples& recall);

}  // namespace dechirp
