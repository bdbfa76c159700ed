#pragma once

#include <cstdint>
#include <vector>

#include "kernels/host/fft.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp::replica {

/// How a replica search answers its own replicas. The plan must outlive it.
class Ambiguity {
 public:
  explicit Ambiguity(const SearchPlan& plan);

  /// The power at each lag, in the transform's order, when the filter for one replica meets another that is
  /// `doppler_hz` above the trial. A perfect match gives 1 at lag 0.
  std::vector<float> powers(std::size_t signal, std::size_t filter, double doppler_hz);

 private:
  const SearchPlan& plan_;
  Fft<float> forward_;
  Fft<float> inverse_;
  AlignedVector<Iq> spectrum_;
  AlignedVector<Iq> samples_;
};

}  // namespace dechirp::replica
