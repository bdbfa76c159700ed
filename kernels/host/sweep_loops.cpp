#include "kernels/host/sweep_loops.hpp"

#include <algorithm>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {

SweepLoops plain_sweep_loops() {
  return {.taper =
              [](const Iq* in, const float* taper, float late, std::size_t count, Iq* out) {
                for (std::size_t n = 0; n < count; ++n) out[n] = in[n] * (taper[n] + late * (taper[n + 1] - taper[n]));
              },
          .turn =
              [](const Iq* coarse, const Iq* fine, std::size_t count, Iq* values) {
                for (std::size_t n = 0; n < count; ++n)
                  values[n] = times(values[n], times(coarse[n / SweepLoops::kRun], fine[n % SweepLoops::kRun]));
              },
          .multiply =
              [](const Iq* factors, std::size_t count, Iq* values) {
                for (std::size_t n = 0; n < count; ++n) values[n] = times(values[n], factors[n]);
              },
          .add_powers =
              [](const Iq* values, std::size_t count, float* sums) {
                for (std::size_t n = 0; n < count; ++n) sums[n] += power_of(values[n]);
                return *std::max_element(sums, sums + count);
              }};
}

}  // namespace dechirp
