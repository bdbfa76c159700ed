// What the banks built on NVIDIA's libraries share: the workload, its planted signal, the timing and the command line.
// They are timed on one frame of noise, and are spared conditioning, transfers and the peak rule.

#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace dechirp::peer {

/// Widths 1 to 512, which overlap by half.
inline constexpr int kLevels = 10;
inline constexpr int kLargestStep = 1 << (kLevels - 2);
inline constexpr double kPi = 3.14159265358979323846;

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

__device__ inline float2 unwound(float x, float y, std::uint32_t phase) {
  float s, c;
  __sincosf(static_cast<int>(phase) * static_cast<float>(-kPi / 0x1p31), &s, &c);
  return {x * c - y * s, x * s + y * c};
}

__device__ inline void test(float sum, float threshold, std::uint32_t cell, Best* best) {
  if (sum >= threshold) atomicMax(best, Best{__float_as_uint(sum / threshold)} << 32 | cell);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
using DeviceArray = std::unique_ptr<T, cudaError_t (*)(void*)>;

template <class T>
DeviceArray<T> allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

inline std::uint32_t divide_up(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

/// Trials are a bin of drift, or a sample of sweep, apart. Either way the phase is quadratic about the middle.
inline std::vector<std::uint32_t> phases_of(const Workload& work) {
  std::vector<std::uint32_t> phases(work.length);
  for (std::uint32_t i = 0; i < work.length; ++i) {
    const double x = static_cast<double>(work.dispersion ? (i + work.length / 2) % work.length : i) / work.length - 0.5;
    phases[i] = static_cast<std::uint32_t>(std::llround(0.5 * x * x * 0x1p32));
  }
  return phases;
}

/// Noise that gives each power a mean of 1, and a signal that the trial focuses into the cell with this power.
inline std::vector<std::complex<float>> make_frame(const Workload& work, std::uint32_t trial, std::uint32_t cell,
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

/// Searches `batch` rows at a time. Row r is the trial (first_trial + r) % trials.
class Bank {
 public:
  Bank(const Workload& work, std::uint32_t batch)
      : work_(work),
        batch_(batch),
        frame_(allocate<float4>(work.length / 2)),
        phases_(allocate<uint2>(work.length / 2)),
        best_(allocate<Best>(batch)) {
    // A bound on the tail of a sum of noise powers, at a chance of exp(-kLogOdds).
    constexpr double kLogOdds = 25;
    for (int level = 0; level < kLevels; ++level) {
      thresholds_.sums[level] = (1 << level) + std::sqrt(2 * kLogOdds * (1 << level)) + kLogOdds;
    }
    check(cudaMemcpy(phases_.get(), phases_of(work).data(), work.length * sizeof(std::uint32_t), cudaMemcpyDefault));
  }
  virtual ~Bank() = default;

  virtual void search(std::uint32_t first_trial) = 0;
  /// What sets this configuration apart, as members of a JSON object.
  [[nodiscard]] virtual std::string settings() const = 0;

  void load(const std::vector<std::complex<float>>& frame) {
    check(cudaMemcpy(frame_.get(), frame.data(), frame.size() * sizeof frame[0], cudaMemcpyDefault));
    check(cudaMemset(best_.get(), 0, batch_ * sizeof(Best)));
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

 protected:
  Workload work_;
  std::uint32_t batch_;
  DeviceArray<float4> frame_;
  DeviceArray<uint2> phases_;
  DeviceArray<Best> best_;
  Thresholds thresholds_{};
};

/// Each makes the bank in one of the ways that are worth trying.
using Configurations = std::vector<std::function<std::unique_ptr<Bank>()>>;

inline std::unique_ptr<Bank> fastest(const Configurations& configurations,
                                     const std::vector<std::complex<float>>& noise) {
  constexpr double kTrialSeconds = 0.02;
  std::vector<double> rates;
  for (const auto& make : configurations) {
    const std::unique_ptr<Bank> bank = make();
    bank->load(noise);
    rates.push_back(bank->gsamples_per_s(kTrialSeconds));
  }
  return configurations[std::max_element(rates.begin(), rates.end()) - rates.begin()]();
}

inline void check_planted_signal(const Workload& work, Bank& bank) {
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

inline Workload parse(const std::vector<std::string>& words) {
  if (words.size() < 3 || words.size() > 5 || (words[0] != "drift" && words[0] != "dispersion")) {
    throw std::invalid_argument("usage");
  }
  const auto number = [&](std::size_t i, double otherwise) {
    if (i >= words.size()) return otherwise;
    std::size_t used = 0;
    const double value = std::stod(words[i], &used);
    if (used != words[i].size() || !(value > 0 && value <= 1 << 24)) throw std::invalid_argument("usage");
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
    throw std::invalid_argument("usage");
  }
  return work;
}

/// The whole program. It prints one JSON object: the speed of the fastest configuration, or why there is none.
inline int run(const char* name, const std::vector<std::string>& words,
               Configurations (*configurations_for)(const Workload&)) {
  try {
    const Workload work = parse(words);
    const Configurations configurations = configurations_for(work);
    if (configurations.empty()) {
      std::printf("{\"skipped\":\"it has no transform of %u points\"}\n", work.length);
      return 0;
    }
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, 0));
    const std::vector<std::complex<float>> noise = make_frame(work, 0, 0, 0);
    const std::unique_ptr<Bank> bank = fastest(configurations, noise);
    check_planted_signal(work, *bank);
    bank->load(noise);
    std::printf("{\"device\":\"%s\",\"gsamples_per_s\":%.2f,%s}\n", device.name, bank->gsamples_per_s(work.seconds),
                bank->settings().c_str());
    return 0;
  } catch (const std::logic_error&) {
    std::fprintf(
        stderr,
        "usage: %s drift|dispersion LENGTH TRIALS [SECONDS [CELLS]]\n"
        "LENGTH is even. For dispersion, CELLS of each output are searched: a multiple of 256, by default half.\n",
        name);
    return 2;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "%s: %s\n", name, error.what());
    return 1;
  }
}

}  // namespace dechirp::peer
