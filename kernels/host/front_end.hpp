#pragma once

#include <complex>
#include <span>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/host/sample_ring.hpp"
#include "kernels/host/spectra_ring.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// The first two steps, unpacking and tuning, and the rings that they fill. The plan must outlive it.
template <class Real>
class FrontEnd {
 public:
  /// The sum of a[i] b[i].
  using Dot = std::complex<Real> (*)(const std::complex<Real>* a, const std::complex<Real>* b, std::size_t count);

  /// Without a faster `dot` it uses a plain one.
  explicit FrontEnd(const BackendPlan& plan, Dot dot = nullptr);

  /// Threads may unpack that many pieces of a job at a time.
  [[nodiscard]] std::size_t pieces(const Job& job) const;
  /// Stores one piece's samples, and returns how many are clipped.
  std::uint64_t unpack(const Job& job, std::span<const std::byte> slot, std::size_t part = 0);
  /// Makes a bank's tuned samples [first, first + count). Threads may make separate stretches at a time.
  void tune(std::size_t bank, std::int64_t first, std::uint32_t count);

  /// What a bank cuts its frames from.
  [[nodiscard]] const SampleRing<Real>& source(std::size_t bank, std::uint32_t channel) const;
  /// What a channeliser reads, and what a bank of lines does without one.
  [[nodiscard]] std::span<const SampleRing<Real>> voltages() const { return input_; }
  [[nodiscard]] std::vector<const SpectraRing*> spectra(std::size_t /*bank*/) const { return {&powers_.value()}; }
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Tuned {
    /// The tuner's taps, moved to the band, so that only the outputs need turning.
    std::vector<std::complex<Real>> taps;
    std::vector<SampleRing<Real>> channels;
  };

  void mark_missing(std::int64_t position, std::size_t count);

  const BackendPlan& plan_;
  Dot dot_;
  std::vector<SampleRing<Real>> input_;
  /// In a ring, of the missing samples that the latest jobs have been.
  std::int64_t gap_start_ = 0;
  std::int64_t gap_end_ = 0;
  std::optional<SpectraRing> powers_;
  std::vector<Tuned> tuned_;
};

}  // namespace dechirp
