#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "kernels/backend.hpp"

namespace dechirp {

class HostChain;
struct HostChainSetup;

/// Shares of a frame's values: those that are not missing, and those that were left out as interference.
struct FrameShares {
  float valid = 0;
  float excised = 0;
};

/// What one job of a chain gives. Each chain extends it.
struct ChainResults {
  /// One for each of the job's frames.
  std::vector<FrameShares> shares{};
  /// Peaks for which there was no room.
  std::uint64_t peaks_overflowed = 0;
};

/// What the self-test compares between two back ends.
struct ChainDigest {
  /// All must agree. Their noise should be of the order of 1.
  std::vector<float> values;
  /// Heights, by frame and then by any three numbers that name a peak. Most must agree.
  std::map<std::array<std::int64_t, 4>, float> peaks;
};

/// Operations that stand in place of the coherent bank, from a bank's frames to its results. It reads the input's
/// voltages or a tuner's, or else the input's spectra or a channeliser's. A span is one frame, or else the bank's
/// `integrate` frames, which the chain then keeps until it has them all.
struct Chain {
  std::uint32_t trial_count = 0;
  /// The spectra with which each frame ends, and which the chain reads. 0 if it reads whole frames of voltages.
  std::uint32_t spectra = 0;

  virtual ~Chain() = default;

  [[nodiscard]] virtual std::vector<Needs> operations(const Geometry& geometry) const = 0;
  /// How it is computed, in a word or two.
  [[nodiscard]] virtual const char* method() const = 0;
  /// In steps that each cost about as much as a trial-sample, and what those are called.
  [[nodiscard]] virtual double work_per_frame() const = 0;
  [[nodiscard]] virtual const char* work_unit() const = 0;
  /// For the SIMD back end and the reference. A device's form is listed in kernels/opencl/chain.cpp.
  [[nodiscard]] virtual std::unique_ptr<HostChain> on_host(const HostChainSetup& setup) const = 0;

  /// What thresholds must be divided by, for the self-test's few frames of noise to give many peaks.
  [[nodiscard]] virtual float test_leniency() const = 0;
  /// Adds the results of a job of that one frame.
  virtual void digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const = 0;
};

/// The measure of any bank's work.
double trial_samples_per_frame(const BankPlan& bank, std::uint32_t inputs);
/// The first of the spectra that a job's first frame has of its own.
std::int64_t first_spectrum(const BankPlan& bank, const BankJob& job);
/// The factor by which a job lowers every threshold: 1, but for a rehearsal, which finds peaks in plain noise.
float leniency_of(const BankJob& job);

}  // namespace dechirp
