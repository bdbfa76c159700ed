// The strongest library bank: one kernel that multiplies by the chirp, transforms with cuFFTDx and tests the powers, so
// that no row crosses device memory. It tests single cells only, so for dispersion it is spared the boxcars too.

#include <cufftdx.hpp>

#include "bench/peers/cuda_bank.cuh"

namespace dechirp::peer {
namespace {

constexpr unsigned kArchitecture = 900;
constexpr unsigned kShortest = 256;
constexpr unsigned kLongest = 32768;
constexpr unsigned kLeastThreads = 64;
constexpr unsigned kMostThreads = 1024;
constexpr std::size_t kPointsPerLaunch = 1 << 29;

/// Each thread holds kPoints. Short transforms share a block.
template <bool kDispersion, unsigned kLength, unsigned kPoints>
using Transform =
    decltype(cufftdx::Block() + cufftdx::Size<kLength>() + cufftdx::Type<cufftdx::fft_type::c2c>() +
             cufftdx::Direction<(kDispersion ? cufftdx::fft_direction::inverse : cufftdx::fft_direction::forward)>() +
             cufftdx::Precision<float>() + cufftdx::ElementsPerThread<kPoints>() +
             cufftdx::FFTsPerBlock<std::max(kLeastThreads / (kLength / kPoints), 1U)>() + cufftdx::SM<kArchitecture>());

template <class Fft, bool kDispersion>
__global__ __launch_bounds__(Fft::max_threads_per_block) void search_rows(const float2* __restrict__ frame,
                                                                          const std::uint32_t* __restrict__ phases,
                                                                          std::uint32_t first_trial,
                                                                          std::uint32_t trials, std::uint32_t cells,
                                                                          float threshold, Best* best) {
  using Complex = typename Fft::value_type;
  constexpr unsigned kLength = cufftdx::size_of<Fft>::value, kPoints = Fft::elements_per_thread, kStride = Fft::stride;
  extern __shared__ __align__(16) unsigned char tile[];
  const std::uint32_t row = blockIdx.x * Fft::ffts_per_block + (Fft::ffts_per_block > 1 ? threadIdx.y : 0);
  const std::uint32_t trial = (first_trial + row) % trials;

  // A drift's phases come from their differences, which is cheaper than the table that a delay law needs.
  const std::uint32_t rate = trial * ((1U << 31) / kLength / kLength), time = threadIdx.x - kLength / 2;
  std::uint32_t phase = rate * time * time, step = rate * kStride * (2 * time + kStride);
  Complex points[Fft::storage_size];
#pragma unroll
  for (unsigned i = 0; i < kPoints; ++i) {
    const float2 x = (frame + threadIdx.x)[i * kStride];
    const float2 z = unwound(x.x, x.y, kDispersion ? (phases + threadIdx.x)[i * kStride] * trial : phase);
    points[i] = Complex(z.x, z.y);
    phase += step;
    step += 2 * rate * kStride * kStride;
  }

  Fft().execute(points, reinterpret_cast<Complex*>(tile));

  float powers[kPoints], largest = 0;
#pragma unroll
  for (unsigned i = 0; i < kPoints; ++i) {
    powers[i] = points[i].x * points[i].x + points[i].y * points[i].y;
    largest = fmaxf(largest, powers[i]);
  }
  if (largest < threshold) return;
#pragma unroll
  for (unsigned i = 0; i < kPoints; ++i) {
    const std::uint32_t cell = threadIdx.x + i * kStride;
    if (cell < cells) test(powers[i], threshold, cell, best + row);
  }
}

template <class Fft, bool kDispersion>
class CufftdxBank final : public Bank {
 public:
  explicit CufftdxBank(const Workload& work) : Bank(work, kPointsPerLaunch / work.length) {
    check(cudaFuncSetAttribute(search_rows<Fft, kDispersion>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               Fft::shared_memory_size));
  }

  void search(std::uint32_t first_trial) override {
    search_rows<Fft, kDispersion><<<batch_ / Fft::ffts_per_block, Fft::block_dim, Fft::shared_memory_size>>>(
        reinterpret_cast<const float2*>(frame_.get()), reinterpret_cast<const std::uint32_t*>(phases_.get()),
        first_trial, work_.trials, work_.cells, thresholds_.sums[0], best_.get());
    check(cudaGetLastError());
  }

  [[nodiscard]] std::string settings() const override {
    return "\"points_per_thread\":" + std::to_string(Fft::elements_per_thread);
  }
};

template <bool kDispersion, unsigned kLength, unsigned kPoints>
void add(const Workload& work, Configurations& configurations) {
  if constexpr (kLength / kPoints <= kMostThreads) {
    using Fft = Transform<kDispersion, kLength, kPoints>;
    configurations.emplace_back([=] { return std::make_unique<CufftdxBank<Fft, kDispersion>>(work); });
  }
}

/// cuFFTDx takes its length at compile time, so this looks through those from kLength up.
template <bool kDispersion, unsigned kLength = kShortest>
Configurations thread_shares(const Workload& work) {
  Configurations configurations;
  if (work.length == kLength) {
    add<kDispersion, kLength, 8>(work, configurations);
    add<kDispersion, kLength, 16>(work, configurations);
    add<kDispersion, kLength, 32>(work, configurations);
  } else if constexpr (kLength < kLongest) {
    return thread_shares<kDispersion, 2 * kLength>(work);
  }
  return configurations;
}

Configurations configurations_for(const Workload& work) {
  return work.dispersion ? thread_shares<true>(work) : thread_shares<false>(work);
}

}  // namespace
}  // namespace dechirp::peer

int main(int argc, char** argv) {
  return dechirp::peer::run("dechirp-cufftdx-bank", {argv + 1, argv + argc}, dechirp::peer::configurations_for);
}
