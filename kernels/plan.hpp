#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/operations/coherent_bank.hpp"
#include "kernels/operations/condition.hpp"
#include "kernels/operations/excise.hpp"
#include "kernels/operations/peaks.hpp"
#include "kernels/operations/screen.hpp"
#include "kernels/operations/tune.hpp"
#include "signal/sample_format.hpp"

// Everything that is fixed when a back end is built. Each bank is a fixed chain of operations, which each polarisation
// or input goes through by itself:
//
//   unpack -> [tune] -> cut a frame -> [condition] -> [excise] -> [screen] -> coherent bank -> [peaks]
//
// A trial's powers, summed over polarisations and over the frames of a span, are a row. A bank returns either the peaks
// of its rows or the rows themselves. kernels/reference/ is the definition of every operation.
//
// A bank with a `chain` (kernels/operations/chain.hpp) has other operations after the frame is cut, such as these:
//
//   unpack -> [channelise] -> cut a frame -> make a plane -> line sums -> boxcars -> peaks
namespace dechirp {

struct Chain;
struct Channeliser;

/// A sample with a component beyond this, or not finite, counts as missing: its power could overflow.
inline constexpr float kLargestSample = 1e10F;

struct InputPlan {
  SampleFormat format{};
  std::uint32_t channels = 1;
  bool conjugate = false;
  /// The most samples in one job.
  std::uint32_t slot_samples = 0;
  /// Of a stream of spectra; 0 for the voltages of one band.
  std::uint32_t frequency_channels = 0;

  [[nodiscard]] bool carries_powers() const { return frequency_channels > 0 && !format.is_complex; }
  /// In one sample, a complex one counting once.
  [[nodiscard]] std::size_t values() const { return std::size_t{channels} * std::max(frequency_channels, 1U); }
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * values(); }
  bool operator==(const InputPlan&) const = default;
};

struct BankPlan {
  /// Of a frame, and from one frame to the next, in samples after tuning.
  std::uint32_t length = 0;
  std::uint32_t hop = 0;
  /// Frames in a span. Only circular banks have more than one.
  std::uint32_t integrate = 1;
  /// A circular bank's row has `length` cells, wraps around, and is searched at width 1 alone. Any other row is the
  /// start of the filter's output, and `cells` is a multiple of 32 and of half of every width.
  bool circular = true;
  std::uint32_t cells = 0;
  /// The most frames in one job.
  std::uint32_t max_frames = 1;

  std::optional<Tuner> tuner{};
  /// With it, noise alone gives each power a mean of 1. Without it, frames are only given zeros for missing samples.
  std::optional<Conditioning> conditioning{};
  /// Only with conditioning.
  std::optional<Excision> excision{};
  /// With it, only the rows that it chooses are computed. Spans are then single frames.
  std::optional<Screen> screen{};
  CoherentBank trials{};

  /// Consecutive powers of two. With none, the bank returns its rows instead of their peaks.
  std::vector<Boxcar> boxcars{};
  /// A row keeps its best peaks, at most kMaxRowPeaks.
  std::uint32_t row_peaks = 0;
  /// What messages call it.
  std::string name{};

  /// With these, nothing above counts but the frames, the tuner and the name. The channeliser stands where a tuner
  /// would. A chain is `circular` if each span is searched by itself, and not if its signals run on from span to span.
  std::shared_ptr<const Chain> chain{};
  std::shared_ptr<const Channeliser> channeliser{};

  template <class Sort>
  [[nodiscard]] const Sort& chain_of() const {
    return dynamic_cast<const Sort&>(*chain);
  }
  /// Plans share their chains, so this first makes a copy.
  template <class Sort>
  Sort& edit_chain() {
    const auto copy = std::make_shared<Sort>(chain_of<Sort>());
    chain = copy;
    return *copy;
  }

  [[nodiscard]] bool returns_rows() const { return !chain && boxcars.empty(); }
  [[nodiscard]] bool notches() const { return excision && excision->notches(); }
  /// What the vetoes need of it.
  [[nodiscard]] bool returns_profiles() const { return notches() && !circular && !returns_rows(); }
  [[nodiscard]] bool measures_backgrounds() const { return excision && boxcars.size() == 1 && boxcars[0].width == 1; }
  /// Otherwise they are series in time.
  [[nodiscard]] bool rows_are_spectra() const { return std::holds_alternative<QuadraticPhases>(trials); }
  [[nodiscard]] std::int64_t decimation() const;
  /// The input samples that one output of its tuner or channeliser reads, centred on it: an odd number, or 0 without.
  [[nodiscard]] std::int64_t filter_samples() const;
  [[nodiscard]] std::uint32_t trial_count() const;
  /// The most rows that a span computes.
  [[nodiscard]] std::uint32_t span_rows() const;
  [[nodiscard]] std::int64_t span_length() const { return std::int64_t{integrate - 1} * hop + length; }
  /// The most spans that one job can complete.
  [[nodiscard]] std::uint32_t max_spans() const { return (max_frames + integrate - 1) / integrate; }

  /// What each of its operations needs, in order, and their sum. Only memory depends on the input.
  [[nodiscard]] std::vector<Needs> operations(const InputPlan& input = {}) const;
  [[nodiscard]] Needs needs(const InputPlan& input = {}) const;
  bool operator==(const BankPlan&) const = default;
};

struct BackendPlan {
  InputPlan input{};
  std::vector<BankPlan> banks{};

  /// Powers of two: how many of the latest samples a job can read, of the input and of a bank's tuner.
  [[nodiscard]] std::size_t input_ring_samples() const;
  [[nodiscard]] std::size_t tuned_ring_samples(const BankPlan& bank) const;
  /// The same of an input of powers, in spectra, which need not be a power of two.
  [[nodiscard]] std::size_t input_ring_spectra() const;
  /// What all banks share in the SIMD back end: the slots, the input's ring and the threads' scratch.
  [[nodiscard]] double simd_shared_bytes(std::uint32_t threads) const;
  bool operator==(const BackendPlan&) const = default;
};

}  // namespace dechirp
