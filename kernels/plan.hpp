#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "signal/iq.hpp"
#include "signal/sample_format.hpp"
#include "signal/turns.hpp"

// Everything that is fixed when a back end is built. The steps for each bank, and for each channel by itself:
//
//   unpack -> [tune] -> cut a frame -> [condition] -> for each trial: multiply, transform, square
//
// A trial's powers, summed over channels and over the frames of a span, are a row. A bank returns either the peaks of
// its rows or the rows themselves. kernels/reference/ is the definition of every step.
namespace dechirp {

/// A sample with a component beyond this, or not finite, counts as missing: its power could overflow.
inline constexpr float kLargestSample = 1e10F;

struct InputPlan {
  SampleFormat format{};
  std::uint32_t channels = 1;
  bool conjugate = false;
  /// The most samples in one job.
  std::uint32_t slot_samples = 0;
};

/// y[m] = sum over j of taps[j] x[n] unwind(shift n), with n = m decimation + j - taps.size() / 2.
/// y[m] is missing if any of those x is.
struct Tuner {
  std::uint32_t decimation = 1;
  Turns shift = 0;
  /// An odd number of them.
  std::vector<float> taps{};
};

/// Conditioning counts a run of this many equal samples, at a multiple of it in the frame, as missing: the receiver is
/// muted or stuck, and says nothing of its noise.
inline constexpr std::uint32_t kStuckRun = 32;
/// The noise estimate remembers this many frames.
inline constexpr std::uint32_t kNoiseFrames = 32;
inline constexpr std::uint32_t kMaxSegments = 128;
/// Spectral kurtosis is taken over channels of this many bins, and noise falls outside each limit 0.13% of the time.
inline constexpr std::uint32_t kKurtosisBins = 128;
inline constexpr float kKurtosisLow = 0.614F;
inline constexpr float kKurtosisHigh = 1.766F;

/// Bins are counted in rising frequency here: bin b is the transform's output (b + length - length / 2) % length.
struct Conditioning {
  bool remove_dc = true;
  /// Blanks samples whose power exceeds this many times the frame's noise power; 0 is off.
  float impulse_limit = 0;
  bool blank_kurtosis = false;
  /// 1 for each bin that is searched, 0 for a masked one.
  std::vector<std::uint8_t> usable{};
  /// The noise is measured in segments of nearly equal size; segment s is the bins [edges[s], edges[s + 1]).
  /// No bin outside them is usable.
  std::vector<std::uint32_t> edges{};
  /// The relative standard deviation of one segment's level in one frame of noise.
  float segment_sigma = 0;
  /// How much of a frame is new to the estimate, given the overlap: at most 1.
  float frame_novelty = 1;
  /// The bandpass at a segment comes from this many segments to either side, which is under half of all; 0 gives one
  /// level to the whole band.
  std::uint32_t flatten_reach = 0;
  /// For filters, what noise of unit level in each segment adds to a cell's mean. Empty for drift.
  std::vector<float> segment_share{};

  [[nodiscard]] std::uint32_t segments() const { return static_cast<std::uint32_t>(edges.size()) - 1; }
};

/// Row = |FFT(x[n] window[n] unwind(rate t^2))|^2, in the transform's order, where t counts samples from the span's
/// sample span_length() / 2.
struct QuadraticPhases {
  std::vector<Turns> rates{};
  /// Empty for none.
  std::vector<float> window{};
};

/// Row[c] = |y[lead + c]|^2, where y = IFFT(FFT(x)[k] exp(-2 pi i dm turns_per_dm[k])) / length.
struct PhaseFilters {
  std::vector<double> dms{};
  /// Set when dms[j] is dms[0] + j step.
  std::optional<double> step{};
  /// In the transform's order.
  std::vector<double> turns_per_dm{};
  std::uint32_t lead = 0;
};

/// Row[c] = |y[c]|^2, where y = IFFT(FFT(x[n] unwind(doppler n)) response) / length.
/// Trial t has Doppler shift t / replica count and replica t % replica count.
struct MatchedFilters {
  std::vector<Turns> dopplers{};
  /// [replica][bin], in the transform's order.
  std::vector<std::vector<Iq>> responses{};
};

/// Windows of `width` cells start every max(1, width / 2) cells. See kernels/host/peak_finder.hpp.
struct Boxcar {
  std::uint32_t width = 1;
  /// The least sum of a window that is above threshold.
  float threshold = 0;
  /// The largest mean cell in a reference window that is still plain noise.
  float quiet_reference = 0;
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
  std::variant<QuadraticPhases, PhaseFilters, MatchedFilters> trials{};

  /// Consecutive powers of two. With none, the bank returns its rows instead of their peaks.
  std::vector<Boxcar> boxcars{};
  /// A row keeps its best peaks, at most kMaxRowPeaks.
  std::uint32_t row_peaks = 0;
  /// What messages call it.
  std::string name{};

  [[nodiscard]] bool returns_rows() const { return boxcars.empty(); }
  [[nodiscard]] std::uint32_t trial_count() const;
  [[nodiscard]] std::int64_t span_length() const { return std::int64_t{integrate - 1} * hop + length; }
  /// The most spans that one job can complete.
  [[nodiscard]] std::uint32_t max_spans() const { return (max_frames + integrate - 1) / integrate; }
};

inline constexpr std::uint32_t kMaxRowPeaks = 32;

struct BackendPlan {
  InputPlan input{};
  std::vector<BankPlan> banks{};

  /// Powers of two: how many of the latest samples a job can read, of the input and of a bank's tuner.
  [[nodiscard]] std::size_t input_ring_samples() const;
  [[nodiscard]] std::size_t tuned_ring_samples(const BankPlan& bank) const;
};

}  // namespace dechirp
