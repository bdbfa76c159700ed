#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/host/excision.hpp"
#include "kernels/host/noise.hpp"
#include "kernels/host/sample_ring.hpp"
#include "kernels/simd/trials.hpp"

namespace dechirp::simd {

/// Everything that one bank does to a frame before its trials, for one input, and the frames that result. It is the
/// fast twin of kernels/reference/conditioner.hpp. A copy serves another input, and shares the tables.
///
/// Frames are numbered from the last restart. Each goes through `measure` and then `finish`, which needs all earlier
/// frames measured; threads may do either step for separate frames of a job at a time.
class Conditioner {
 public:
  /// The trials' transform serves for one direction. All three must outlive it.
  Conditioner(const BankPlan& bank, const Kernels& kernels, const RowTransform& trials_transform);

  /// Cuts the frame, blanks impulses, removes DC, transforms, blanks by kurtosis and measures the levels.
  void measure(std::uint64_t number, const SampleRing<float>& source, std::int64_t first_sample, Workspace& workspace);
  /// Estimates the noise, flattens, masks, scales and excises.
  FrameReport finish(std::uint64_t number, Workspace& workspace);

  /// A finished frame of this job, aligned. For quadratic phases and matched filters it holds samples, with the window
  /// applied. For phase filters it holds the spectrum, with the shift by `lead` and the factor 1 / length applied. A
  /// frame with no valid sample adds nothing to any row, and its values are undefined.
  [[nodiscard]] const Iq* frame(std::uint64_t number) const { return &values_[offset(number)]; }
  /// Of a bank that returns profiles.
  [[nodiscard]] std::span<const float> profile(std::uint64_t number) const {
    return frames_[number % frames_.size()].exciser.value().profile();
  }
  /// With its share of the tables.
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Tables;
  struct Frame {
    FrameReport report;
    /// The sum of the squared window over the valid samples.
    float exposure = 0;
    std::optional<Exciser<float>> exciser;
  };

  [[nodiscard]] std::size_t offset(std::uint64_t number) const;
  void measure_levels(Iq* spectrum, float hann_exposure, FrameLevels<float>& measured) const;
  void flatten(std::uint64_t number, Iq* flat);
  [[nodiscard]] bool makes_samples() const;
  void make_samples(Frame& frame, Workspace& workspace, Iq* samples) const;

  const BankPlan& bank_;
  const Kernels& kernels_;
  std::shared_ptr<const Tables> tables_;
  std::vector<Frame> frames_;
  /// [frame][margin, points, margin]
  AlignedVector<Iq> values_;
  std::vector<FrameLevels<float>> levels_;
};

}  // namespace dechirp::simd
