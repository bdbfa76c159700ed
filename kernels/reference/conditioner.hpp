#pragma once

#include <complex>
#include <optional>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/host/blanking.hpp"
#include "kernels/host/excision.hpp"
#include "kernels/host/fft.hpp"
#include "kernels/host/noise.hpp"
#include "kernels/host/sample_ring.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// Everything that one bank does to a frame before its trials, for one polarisation or input, and the frames that
/// result.
///
/// Frames are numbered from the last restart. Each goes through `measure` and then `finish`, which needs all earlier
/// frames measured. The plan must outlive it.
class Conditioner {
 public:
  using Complex = std::complex<double>;
  /// Of at least the frame's length.
  using Scratch = AlignedVector<Complex>;

  explicit Conditioner(const BankPlan& bank);

  /// Cuts the frame, blanks impulses, removes DC, transforms, blanks by kurtosis and measures the levels.
  void measure(std::uint64_t number, const SampleRing<double>& source, std::int64_t first_sample, Scratch& scratch);
  /// Estimates the noise, flattens, masks, scales and excises.
  FrameReport finish(std::uint64_t number, Scratch& scratch);

  /// A finished frame of this job, aligned. For quadratic phases and matched filters it holds samples, with the window
  /// applied. For phase filters it holds the spectrum, with the shift by `lead` and the factor 1 / length applied. A
  /// frame with no valid sample adds nothing to any row, and its values are undefined.
  [[nodiscard]] const Complex* frame(std::uint64_t number) const {
    return frames_[number % frames_.size()].values.data();
  }
  /// Of a bank that returns profiles.
  [[nodiscard]] std::span<const float> profile(std::uint64_t number) const {
    return frames_[number % frames_.size()].exciser.value().profile();
  }
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Frame {
    AlignedVector<Complex> values;
    FrameReport report;
    /// The sum of the squared window over the valid samples.
    double exposure = 0;
    std::optional<Exciser<double>> exciser;
  };

  void measure_levels(const Frame& frame, double hann_exposure, FrameLevels<double>& measured) const;
  void flatten(const Frame& frame, const NoiseEstimate<double>& noise, Complex* spectrum) const;
  void make_samples(Frame& frame, std::span<Complex> spectrum) const;

  const BankPlan& bank_;
  Fft<double> forward_;
  Fft<double> inverse_;
  KurtosisBlanker<double> kurtosis_;
  std::vector<double> hann_squared_;
  std::vector<double> window_;
  std::vector<Complex> lead_shift_;
  std::vector<Frame> frames_;
  std::vector<FrameLevels<double>> levels_;
};

}  // namespace dechirp
