#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/operations/period_bank.hpp"
#include "signal/iq.hpp"

namespace dechirp {

/// The factor on an amplitude whose whitened power that is. See kPowerKnee.
inline float compression(float power) { return power > kPowerKnee ? std::pow(kPowerKnee / power, 7.0F / 16) : 1; }

/// Gives noise a mean power of 1 in every bin of a transform, which takes out red noise. The noise is measured in
/// blocks that widen with frequency. The gain runs straight between their middles, and from 0 at bin 0.
class Whitener {
 public:
  /// For a series of `cells` that is padded to `points`.
  Whitener(std::uint32_t cells, std::uint32_t points);

  /// Spectra have points / 2 + 1 bins.
  void measure(std::span<const Iq> spectrum);
  /// Then joins each block's measure with those above it, unless they differ by more than chance. The narrow blocks are
  /// then far better measured where the noise is white, and a little too low where it is just turning red.
  void pool();
  void apply(std::span<Iq> spectrum, float scale = 1) const;
  /// Where each block starts, and where the last ends.
  [[nodiscard]] const std::vector<std::uint32_t>& edges() const { return edges_; }

 private:
  std::vector<std::uint32_t> edges_{1};
  std::vector<float> gains_;
  double padding_;
};

}  // namespace dechirp
