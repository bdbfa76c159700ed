// The library bank: a chirp kernel, cuFFT, and a power-and-peak kernel, at its best batch size. It is what one writes
// without fused kernels.

#include <cufft.h>

#include "bench/peers/cuda_bank.cuh"

namespace dechirp::peer {
namespace {

constexpr int kThreads = 256;
/// A block takes this many points, in pairs.
constexpr int kPairsPerThread = 4;
constexpr int kPiece = 2 * kPairsPerThread * kThreads;

/// Row r is the trial r % trials, and `phases` holds what one trial adds to each point's phase, in 2^-32 turn. Rows
/// that follow one another share a frame, so a thread loads its points once for kRowsPerBlock of them.
constexpr int kRowsPerBlock = 8;
__global__ void chirp(const float4* __restrict__ frame, const uint2* __restrict__ phases, std::uint32_t pairs,
                      std::uint32_t first_trial, std::uint32_t trials, std::uint32_t rows, float4* __restrict__ out) {
  const std::uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  const std::uint32_t pair = index % pairs;
  const std::uint32_t first_row = index / pairs * kRowsPerBlock;
  const float4 x = frame[pair];
  const uint2 phase = phases[pair];
  std::uint32_t trial = (first_trial + first_row) % trials;
#pragma unroll
  for (std::uint32_t row = first_row; row < first_row + kRowsPerBlock; ++row) {
    const float2 a = unwound(x.x, x.y, phase.x * trial);
    const float2 b = unwound(x.z, x.w, phase.y * trial);
    if (row < rows) out[std::size_t{row} * pairs + pair] = {a.x, a.y, b.x, b.y};
    trial = trial + 1 == trials ? 0 : trial + 1;
  }
}

__device__ float2 powers_of(float4 z) { return {z.x * z.x + z.y * z.y, z.z * z.z + z.w * z.w}; }

__global__ void find_cells(const float4* __restrict__ bins, std::uint32_t pairs, std::uint32_t rows, float threshold,
                           Best* best) {
  const std::uint32_t first = blockIdx.x * (kPiece / 2) + threadIdx.x;
  float2 powers[kPairsPerThread];
#pragma unroll
  for (int i = 0; i < kPairsPerThread; ++i) {
    powers[i] = first + i * kThreads < rows * pairs ? powers_of(bins[first + i * kThreads]) : float2{};
  }
#pragma unroll
  for (int i = 0; i < kPairsPerThread; ++i) {
    if (fmaxf(powers[i].x, powers[i].y) < threshold) continue;
    const std::uint32_t at = first + i * kThreads;
    test(powers[i].x, threshold, at % pairs * 2, best + at / pairs);
    test(powers[i].y, threshold, at % pairs * 2 + 1, best + at / pairs);
  }
}

/// A block takes the windows that start in one piece of a row. A window is two neighbouring sums of half its width.
/// Each thread sums its own 8 cells in registers, and wider sums come from a tree in shared memory.
__global__ void find_windows(const float4* __restrict__ series, std::uint32_t pairs, std::uint32_t cells,
                             std::uint32_t pieces, Thresholds thresholds, Best* best) {
  constexpr int kOwn = kPiece / kThreads;
  constexpr int kSpan = kPiece + kLargestStep;
  __shared__ __align__(16) float powers[kSpan];
  __shared__ float tree[2 * kSpan / kOwn];
  const std::uint32_t row = blockIdx.x / pieces;
  const std::uint32_t start = blockIdx.x % pieces * kPiece;
  series += std::size_t{row} * pairs + start / 2;
  best += row;
#pragma unroll
  for (int i = 0; i <= kPairsPerThread; ++i) {
    const std::uint32_t pair = threadIdx.x + i * kThreads;
    if (pair >= kSpan / 2) break;
    reinterpret_cast<float2*>(powers)[pair] = start + 2 * pair < cells ? powers_of(series[pair]) : float2{};
  }
  __syncthreads();

  const auto* fours = reinterpret_cast<const float4*>(powers);
  const float4 a = fours[2 * threadIdx.x], b = fours[2 * threadIdx.x + 1], c = fours[2 * threadIdx.x + 2];
  float sums[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w};
  const std::uint32_t cell = start + kOwn * threadIdx.x;
#pragma unroll
  for (int i = 0; i < kOwn; ++i) test(sums[i], thresholds.sums[0], cell + i, best);
#pragma unroll
  for (int level = 1; level <= 3; ++level) {
    const int step = 1 << (level - 1);
#pragma unroll
    for (int i = 0; i < kOwn / step; ++i) test(sums[i] + sums[i + 1], thresholds.sums[level], cell + i * step, best);
#pragma unroll
    for (int i = 0; i < 6 / step; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
  }
  tree[threadIdx.x] = sums[0];
  if (threadIdx.x < kLargestStep / kOwn) {
    const float4 d = fours[2 * (kThreads + threadIdx.x)], e = fours[2 * (kThreads + threadIdx.x) + 1];
    tree[kThreads + threadIdx.x] = d.x + d.y + d.z + d.w + e.x + e.y + e.z + e.w;
  }
  float* halves = tree;
#pragma unroll
  for (int level = 4; level < kLevels; ++level) {
    const int step = 1 << (level - 1);
    const int count = kSpan / step;
    __syncthreads();
    if (threadIdx.x < kPiece / step) {
      test(halves[threadIdx.x] + halves[threadIdx.x + 1], thresholds.sums[level], start + threadIdx.x * step, best);
    }
    if (threadIdx.x < count / 2) halves[count + threadIdx.x] = halves[2 * threadIdx.x] + halves[2 * threadIdx.x + 1];
    halves += count;
  }
}

void check_cufft(cufftResult status) {
  if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT failed with error " + std::to_string(status));
}

class CufftBank final : public Bank {
 public:
  CufftBank(const Workload& work, std::uint32_t batch)
      : Bank(work, batch), rows_(allocate<float4>(std::size_t{batch} * work.length / 2)) {
    check_cufft(cufftPlan1d(&plan_, work.length, CUFFT_C2C, batch));
  }
  ~CufftBank() override { cufftDestroy(plan_); }

  void search(std::uint32_t first_trial) override {
    const std::uint32_t pairs = work_.length / 2;
    chirp<<<divide_up(std::size_t{divide_up(batch_, kRowsPerBlock)} * pairs, kThreads), kThreads>>>(
        frame_.get(), phases_.get(), pairs, first_trial, work_.trials, batch_, rows_.get());
    auto* rows = reinterpret_cast<cufftComplex*>(rows_.get());
    check_cufft(cufftExecC2C(plan_, rows, rows, work_.dispersion ? CUFFT_INVERSE : CUFFT_FORWARD));
    if (work_.dispersion) {
      const std::uint32_t pieces = divide_up(work_.cells, kPiece);
      find_windows<<<batch_ * pieces, kThreads>>>(rows_.get(), pairs, work_.cells, pieces, thresholds_, best_.get());
    } else {
      find_cells<<<divide_up(std::size_t{batch_} * work_.length, kPiece), kThreads>>>(rows_.get(), pairs, batch_,
                                                                                      thresholds_.sums[0], best_.get());
    }
    check(cudaGetLastError());
  }

  [[nodiscard]] std::string settings() const override { return "\"batch\":" + std::to_string(batch_); }

 private:
  DeviceArray<float4> rows_;
  cufftHandle plan_ = 0;
};

/// From batches that stay in the cache to ones that dwarf a launch, in steps of a third or a half.
Configurations batch_sizes(const Workload& work) {
  Configurations configurations;
  for (std::uint32_t points = 1 << 20; points <= 1 << 27; points *= 2) {
    for (const std::uint32_t size : {points, points / 2 * 3}) {
      configurations.emplace_back([=] { return std::make_unique<CufftBank>(work, divide_up(size, work.length)); });
    }
  }
  return configurations;
}

}  // namespace
}  // namespace dechirp::peer

int main(int argc, char** argv) {
  return dechirp::peer::run("dechirp-cufft-bank", {argv + 1, argv + argc}, dechirp::peer::batch_sizes);
}
