#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

class ChainSearch;

/// The part of the input that a search sees, after tuning.
struct Passband {
  double sample_rate_hz = 0;
  /// Of its 0 Hz, from the input's.
  double offset_hz = 0;
  /// Its edges, from its own 0 Hz.
  double low_hz = 0;
  double high_hz = 0;
};

/// One bank, and what its numbers mean. A search has one for its peaks and may have another for its power arrays,
/// which can then stand idle. The input's spectrum is a bank with one trial, which changes nothing.
struct SearchPlan {
  enum class Role { detections, power, spectrum };

  Role role = Role::detections;
  SearchSettings settings{};
  BankPlan bank{};
  Passband passband{};
  /// A plan that `depends_on_center` holds for no other centre frequency.
  Stream stream{};
  /// With `bank.chain`, what that means.
  std::shared_ptr<const ChainSearch> chain_search{};

  /// In the unit of the kind's trial; rising, in a search.
  std::vector<double> trials{};
  /// For a kind with a `row_label`, what each trial is run for.
  std::vector<std::string> labels{};
  /// A filter's frame reaches this many samples before its first cell and after its last. 0 for circular banks.
  std::uint32_t lead = 0;
  std::uint32_t tail = 0;
  /// Of the longest waveform that it looks for.
  std::uint32_t signal_samples = 0;
  /// How long the briefest signal that a filter looks for lasts without a break, before any trial.
  std::uint32_t briefest_signal_samples = 0;
  /// Of its boxcars, in cells: powers of two.
  std::uint32_t min_width = 1;
  std::uint32_t max_width = 1;

  /// The most that a signal puts into each of its own reference cells, as a share of its peak, where that is wide.
  double own_reference_share = 0;
  /// The natural logarithm of the chance that noise puts one window above threshold.
  double log_false_alarm = 0;
  /// For each width, the threshold when the noise estimate rests on one frame. The bank holds that for a full estimate.
  std::vector<double> first_frame_thresholds{};

  [[nodiscard]] std::int64_t decimation() const { return bank.decimation(); }
  /// The position of a span's first cell, in tuned samples.
  [[nodiscard]] std::int64_t span_start(std::int64_t span) const {
    return settings.frame_offset + span * bank.integrate * bank.hop;
  }
  /// The middle of the Doppler grid, in bins modulo the frame's length: where masks are taken to meet the responses.
  [[nodiscard]] std::uint32_t middle_trial_bins() const;
  /// How far from a signal, in a series, its ghosts can lie; a detection waits until that much more is searched.
  [[nodiscard]] std::int64_t horizon() const;
  /// Noise powers in one cell.
  [[nodiscard]] double cell_powers() const { return static_cast<double>(bank.integrate) * stream.channels; }
  /// The evidence of a noise estimate that has all its frames.
  [[nodiscard]] double full_evidence() const {
    return 1 + (kNoiseFrames - 1) * bank.conditioning.value().frame_novelty;
  }
};

/// The searches in order, each followed by its power arrays if it has any; then the spectrum.
/// Throws InputError, with the change that would make it fit, for an impossible search, and for searches that
/// need more memory than this process may have.
std::vector<SearchPlan> plan_searches(const Settings& settings);

/// The same with frames and trials alone, which is quick and small: no tables, masks or thresholds.
std::vector<SearchPlan> outline_searches(const Settings& settings);

/// Whether retuning the radio changes the arithmetic, and not only the labels.
bool depends_on_center(const Settings& settings);

/// Trial-samples in a full job: a few milliseconds of a GPU, and a few tens of one core.
inline constexpr double kGpuJobTrialSamples = 0x1p30;
inline constexpr double kCpuJobTrialSamples = 0x1p26;
/// Samples in a full job, of all inputs together: at most, and for each CPU thread, in whose cache they then stay from
/// one step to the next.
inline constexpr double kLargestJobSamples = 0x1p21;
inline constexpr double kThreadJobSamples = 0x1p15;

/// Sizes slots and jobs so that a job is about `job_trial_samples` of work, or less where its buffers would crowd
/// a device with `device_bytes` of memory. Streams that share launches share their rows, and so pool the memory for
/// those: `sharers` is how many do. Results do not depend on it.
BackendPlan plan_backend(const InputSettings& input, const std::vector<SearchPlan>& searches, double job_trial_samples,
                         double device_bytes = std::numeric_limits<double>::infinity(),
                         double job_samples = kLargestJobSamples, std::uint32_t sharers = 1);

}  // namespace dechirp
