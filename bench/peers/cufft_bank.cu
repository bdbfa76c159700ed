// The library bank: a chirp kernel, cuFFT, and a power-and-peak kernel, timed on noise at its best batch size. It is
// what one writes without fused kernels, and is spared conditioning, transfers and the peak rule.

#include <cuda_runtime.h>
#include <cufft.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr const char* kUsage =
    "usage: dechirp-cufft-bank drift|dispersion LENGTH TRIALS [SECONDS [CELLS]]\n"
    "LENGTH is even. For dispersion, CELLS of each output are searched: a multiple of 256, by default half.";

constexpr int kThreads = 256;
/// A block takes this many points, in pairs.
constexpr int kPairsPerThread = 4;
constexpr int kPiece = 2 * kPairsPerThread * kThreads;
/// Widths 1 to 512, which overlap by half.
constexpr int kLevels = 10;
constexpr int kLargestStep = 1 << (kLevels - 2);
constexpr double kPi = 3.14159265358979323846;

struct Workload {
  bool dispersion = false;
  std::uint32_t length = 0;
  std::uint32_t trials = 0;
  double seconds = 1;
  std::uint32_t cells = 0;
};

struct Thresholds {
  float sums[kLevels];
};

/// A row's best boxcar above threshold: its sum over that in the high word, its first cell in the low one.
using Best = unsigned long long;

__device__ float2 unwound(float x, float y, std::uint32_t phase) {
  float s, c;
  __sincosf(static_cast<int>(phase) * static_cast<float>(-kPi / 0x1p31), &s, &c);
  return {x * c - y * s, x * s + y * c};
}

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

__device__ void test(float sum, float threshold, std::uint32_t cell, Best* best) {
  if (sum >= threshold) atomicMax(best, Best{__float_as_uint(sum / threshold)} << 32 | cell);
}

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

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check(cufftResult status) {
  if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT failed with error " + std::to_string(status));
}

template <class T>
using DeviceArray = std::unique_ptr<T, cudaError_t (*)(void*)>;

template <class T>
DeviceArray<T> allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

std::uint32_t divide_up(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

/// Trials are a bin of drift, or a sample of sweep, apart. Either way the phase is quadratic about the middle.
std::vector<std::uint32_t> phases_of(const Workload& work) {
  std::vector<std::uint32_t> phases(work.length);
  for (std::uint32_t i = 0; i < work.length; ++i) {
    const double x = static_cast<double>(work.dispersion ? (i + work.length / 2) % work.length : i) / work.length - 0.5;
    phases[i] = static_cast<std::uint32_t>(std::llround(0.5 * x * x * 0x1p32));
  }
  return phases;
}

/// Noise that gives each power a mean of 1, and a signal that the trial focuses into the cell with this power.
std::vector<std::complex<float>> make_frame(const Workload& work, std::uint32_t trial, std::uint32_t cell,
                                            double power) {
  const std::vector<std::uint32_t> phases = phases_of(work);
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, std::sqrt(0.5 / work.length));
  std::vector<std::complex<float>> frame(work.length);
  for (std::uint64_t i = 0; i < work.length; ++i) {
    const double place = static_cast<double>(i * cell % work.length) / work.length;
    const double turns = phases[i] * trial * 0x1p-32 + (work.dispersion ? -place : place);
    frame[i] = std::complex(noise(random), noise(random)) + std::polar(std::sqrt(power) / work.length, 2 * kPi * turns);
  }
  return frame;
}

/// Searches `batch` rows at a time.
class Bank {
 public:
  Bank(const Workload& work, std::uint32_t batch)
      : work_(work),
        batch_(batch),
        frame_(allocate<float4>(work.length / 2)),
        phases_(allocate<uint2>(work.length / 2)),
        rows_(allocate<float4>(std::size_t{batch} * work.length / 2)),
        best_(allocate<Best>(batch)) {
    // A bound on the tail of a sum of noise powers, at a chance of exp(-kLogOdds).
    constexpr double kLogOdds = 25;
    for (int level = 0; level < kLevels; ++level) {
      thresholds_.sums[level] = (1 << level) + std::sqrt(2 * kLogOdds * (1 << level)) + kLogOdds;
    }
    check(cudaMemcpy(phases_.get(), phases_of(work).data(), work.length * sizeof(std::uint32_t), cudaMemcpyDefault));
    check(cufftPlan1d(&plan_, work.length, CUFFT_C2C, batch));
  }
  Bank(const Bank&) = delete;
  Bank& operator=(const Bank&) = delete;
  ~Bank() { cufftDestroy(plan_); }

  void load(const std::vector<std::complex<float>>& frame) {
    check(cudaMemcpy(frame_.get(), frame.data(), frame.size() * sizeof frame[0], cudaMemcpyDefault));
    check(cudaMemset(best_.get(), 0, batch_ * sizeof(Best)));
  }

  void search(std::uint32_t first_trial) {
    const std::uint32_t pairs = work_.length / 2;
    chirp<<<divide_up(std::size_t{divide_up(batch_, kRowsPerBlock)} * pairs, kThreads), kThreads>>>(
        frame_.get(), phases_.get(), pairs, first_trial, work_.trials, batch_, rows_.get());
    auto* rows = reinterpret_cast<cufftComplex*>(rows_.get());
    check(cufftExecC2C(plan_, rows, rows, work_.dispersion ? CUFFT_INVERSE : CUFFT_FORWARD));
    if (work_.dispersion) {
      const std::uint32_t pieces = divide_up(work_.cells, kPiece);
      find_windows<<<batch_ * pieces, kThreads>>>(rows_.get(), pairs, work_.cells, pieces, thresholds_, best_.get());
    } else {
      find_cells<<<divide_up(std::size_t{batch_} * work_.length, kPiece), kThreads>>>(rows_.get(), pairs, batch_,
                                                                                      thresholds_.sums[0], best_.get());
    }
    check(cudaGetLastError());
  }

  [[nodiscard]] std::vector<Best> best() const {
    std::vector<Best> best(batch_);
    check(cudaMemcpy(best.data(), best_.get(), batch_ * sizeof(Best), cudaMemcpyDefault));
    return best;
  }

  double gsamples_per_s(double seconds) {
    using Clock = std::chrono::steady_clock;
    const double samples = static_cast<double>(batch_) * work_.length;
    const int between_waits = std::ceil(0x1p29 / samples);
    search(0);
    check(cudaDeviceSynchronize());
    const Clock::time_point start = Clock::now();
    std::uint64_t batches = 0;
    double elapsed = 0;
    while (elapsed < seconds) {
      for (int i = 0; i < between_waits; ++i) search(batches++ * batch_ % work_.trials);
      check(cudaDeviceSynchronize());
      elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    }
    return batches * samples / elapsed / 1e9;
  }

 private:
  Workload work_;
  std::uint32_t batch_;
  DeviceArray<float4> frame_;
  DeviceArray<uint2> phases_;
  DeviceArray<float4> rows_;
  DeviceArray<Best> best_;
  Thresholds thresholds_{};
  cufftHandle plan_ = 0;
};

/// From batches that stay in the cache to ones that dwarf a launch, in steps of a third or a half.
std::uint32_t best_batch(const Workload& work, const std::vector<std::complex<float>>& noise) {
  constexpr double kTrialSeconds = 0.02;
  std::uint32_t best = 1;
  double best_rate = 0;
  for (std::uint32_t points = 1 << 20; points <= 1 << 27; points *= 2) {
    for (const std::uint32_t size : {points, points / 2 * 3}) {
      const std::uint32_t batch = divide_up(size, work.length);
      Bank bank(work, batch);
      bank.load(noise);
      const double rate = bank.gsamples_per_s(kTrialSeconds);
      if (rate > best_rate) best = batch, best_rate = rate;
    }
  }
  return best;
}

void check_planted_signal(const Workload& work, Bank& bank) {
  constexpr double kPower = 1e4;
  const std::uint32_t trial = work.trials * 2ULL / 3;
  const std::uint32_t cell = work.cells / 3;
  bank.load(make_frame(work, trial, cell, kPower));
  bank.search(trial);
  const std::vector<Best> best = bank.best();
  if (static_cast<std::uint32_t>(best[0]) != cell || best[0] != *std::max_element(best.begin(), best.end())) {
    throw std::runtime_error("the planted signal was not found at its trial and cell");
  }
}

Workload parse(const std::vector<std::string>& words) {
  if (words.size() < 3 || words.size() > 5 || (words[0] != "drift" && words[0] != "dispersion")) {
    throw std::invalid_argument(kUsage);
  }
  const auto number = [&](std::size_t i, double otherwise) {
    if (i >= words.size()) return otherwise;
    std::size_t used = 0;
    const double value = std::stod(words[i], &used);
    if (used != words[i].size() || !(value > 0 && value <= 1 << 24)) throw std::invalid_argument(kUsage);
    return value;
  };
  Workload work;
  work.dispersion = words[0] == "dispersion";
  work.length = number(1, 0);
  work.trials = number(2, 0);
  work.seconds = number(3, work.seconds);
  work.cells = work.dispersion ? number(4, work.length / 2 / kLargestStep * kLargestStep) : work.length;
  const bool whole_steps = !work.dispersion || work.cells % kLargestStep == 0;
  if (work.length % 2 != 0 || work.trials == 0 || work.cells == 0 || work.cells > work.length || !whole_steps) {
    throw std::invalid_argument(kUsage);
  }
  return work;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Workload work = parse({argv + 1, argv + argc});
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, 0));
    const std::vector<std::complex<float>> noise = make_frame(work, 0, 0, 0);
    const std::uint32_t batch = best_batch(work, noise);
    Bank bank(work, batch);
    check_planted_signal(work, bank);
    bank.load(noise);
    std::printf("{\"device\":\"%s\",\"gsamples_per_s\":%.2f,\"batch\":%u}\n", device.name,
                bank.gsamples_per_s(work.seconds), batch);
    return 0;
  } catch (const std::logic_error&) {
    std::fprintf(stderr, "%s\n", kUsage);
    return 2;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "dechirp-cufft-bank: %s\n", error.what());
    return 1;
  }
}
