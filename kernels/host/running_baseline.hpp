#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/tree_search.hpp"
#include "kernels/operations/line_bank.hpp"
#include "kernels/operations/relay.hpp"

namespace dechirp {

/// The planes of one branch, and the running estimates that they are made with. Its steps take a frame's place in its
/// job. The bank and the spectra must outlive it.
class BaselinePlanes {
 public:
  BaselinePlanes(const LineBank& bank, std::uint32_t branch, std::uint32_t max_frames, const SpectraRing& spectra);

  /// Threads may measure, and later normalise, several frames at a time. `follow` takes them in order.
  void measure(std::uint32_t frame, std::int64_t first_spectrum);
  void restart();
  /// `in_epoch` is the frame's number there.
  LineFrame follow(std::uint32_t frame, std::int64_t in_epoch);
  /// `number` counts the frames that were given before it. Returns the skewness.
  float normalise(std::uint32_t frame, std::int64_t first_spectrum, std::int64_t number, std::vector<float>& scratch);

  /// From a cell of the plane at that level, counted over all the frames that were given.
  [[nodiscard]] RowsView view(std::uint32_t level, std::int64_t first_cell) const;
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Channel {
    float frames = 0;
    float mean = 0;
    float variance = 0;
    /// The variance of its frames' means, over what white noise would give.
    float scatter = 1;
    std::uint32_t odd_frames = 0;

    /// Returns the factor that the frame is turned down by.
    float follow(float count, float frame_mean, float frame_variance, float frame_clip);
  };
  /// Each is [channel].
  struct Frame {
    std::vector<float> counts;
    /// `measure` gives the frame's own mean and variance. `follow` replaces them by the baseline and one over the
    /// deviation, or 0 for a channel that is left out.
    std::vector<float> offsets;
    std::vector<float> scales;
    float kept_channels = 0;
  };
  struct Plane {
    std::int64_t length = 0;
    std::size_t stride = 0;
    ZeroedFloats cells;
  };

  float normalise_spectrum(const Frame& frame, const float* powers, float* values) const;
  void halve(std::int64_t number);

  const LineBank& bank_;
  const RunningBaseline& settings_;
  const SpectraRing& spectra_;
  Relay<std::vector<Channel>> channels_;
  std::vector<Frame> frames_;
  std::vector<Plane> planes_;
  bool is_fresh_ = true;
};

}  // namespace dechirp
