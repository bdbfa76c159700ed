#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "kernels/backend.hpp"
#include "pipeline/latency.hpp"
#include "pipeline/trace.hpp"

namespace dechirp {

/// The course of one job.
struct JobRecord {
  using TimePoint = std::chrono::steady_clock::time_point;

  std::int64_t position = 0;
  std::int64_t samples = 0;
  /// Of the searches.
  double trial_samples = 0;
  bool timed = false;
  /// Of the first block that completed a span, if any did.
  std::optional<TimePoint> received{};
  TimePoint staging{};
  TimePoint submitting{};
  TimePoint submitted{};
  /// A back end without a clock of its own has none.
  std::optional<DeviceTimes> device{};
  TimePoint collected{};
  TimePoint published{};
};

/// Tells where the time goes. The host's clock is read for every job, and the device's for one each second.
class JobMeter {
 public:
  using TimePoint = JobRecord::TimePoint;

  /// With a trace, which must outlive it, every job is timed and goes there.
  JobMeter(double sample_rate_hz, Trace* trace, TimePoint now);

  /// Whether a job that starts now is to be timed.
  bool should_time(bool completes_span, TimePoint now);
  /// In the order that they ran.
  void add(const JobRecord& job);

  [[nodiscard]] std::array<LatencySummary, kStageNames.size()> stages_us() const;
  /// Over the last second or two, or since the call before if that is longer ago.
  Load load(TimePoint now);
  /// While its kernels run; 0 before any has been timed.
  [[nodiscard]] double trial_samples_per_s() const;

 private:
  /// Since start-up, in seconds.
  struct Totals {
    TimePoint at{};
    double stream = 0;
    /// With a job anywhere between staging and publishing.
    double occupied = 0;
    /// Of the timed jobs alone.
    double timed_occupied = 0;
    double timed_kernels = 0;
  };

  [[nodiscard]] DeviceTimes device_times(const JobRecord& job) const;
  void add_stages(const JobRecord& job, TimePoint received, const DeviceTimes& device);
  void add_to_trace(const JobRecord& job, const DeviceTimes& device);

  double sample_rate_hz_;
  Trace* trace_;
  TimePoint next_timed_;
  TimePoint last_collected_;
  TimePoint last_published_;
  std::array<LatencyHistogram, kStageNames.size()> stages_;
  double timed_trial_samples_ = 0;
  Totals totals_;
  /// The load is measured from the older.
  Totals older_;
  Totals newer_;
};

}  // namespace dechirp
