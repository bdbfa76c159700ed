#include "pipeline/job_meter.hpp"

#include <algorithm>
#include <utility>

namespace dechirp {
namespace {

/// A timed job is slower. At a job a millisecond, timed jobs take a tenth of the room above the 99th percentile.
constexpr std::chrono::seconds kTimedInterval{1};
constexpr std::chrono::seconds kLoadInterval{1};

double seconds(std::chrono::duration<double> time) { return time.count(); }

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

JobMeter::JobMeter(double sample_rate_hz, Trace* trace, TimePoint now)
    : sample_rate_hz_(sample_rate_hz), trace_(trace), older_{now}, newer_{now} {}

bool JobMeter::should_time(bool completes_span, TimePoint now) {
  if (trace_ != nullptr) return true;
  if (!completes_span || now < next_timed_) return false;
  next_timed_ = now + kTimedInterval;
  return true;
}

void JobMeter::add(const JobRecord& job) {
  const double occupied = seconds(job.published - std::max(job.staging, last_published_));
  totals_.stream += static_cast<double>(job.samples) / sample_rate_hz_;
  totals_.occupied += occupied;
  if (job.timed) {
    const DeviceTimes device = device_times(job);
    totals_.timed_occupied += occupied;
    totals_.timed_kernels += seconds(device.kernels_end - device.kernels_start);
    timed_trial_samples_ += job.trial_samples;
    if (job.received) add_stages(job, *job.received, device);
    if (trace_ != nullptr) add_to_trace(job, device);
  }
  last_collected_ = job.collected;
  last_published_ = job.published;
}

/// The device's, held in order within the time that the back end had the job; or what the host saw.
DeviceTimes JobMeter::device_times(const JobRecord& job) const {
  const TimePoint start = std::max(job.submitting, last_collected_);
  DeviceTimes times =
      job.device.value_or(DeviceTimes{job.submitting, job.submitting, start, job.collected, job.collected});
  TimePoint earliest = job.submitting;
  for (TimePoint* time :
       {&times.upload_start, &times.upload_end, &times.kernels_start, &times.kernels_end, &times.download_end}) {
    earliest = *time = std::clamp(*time, earliest, job.collected);
  }
  return times;
}

/// The stages leave no gap, so they add up to the job's latency.
void JobMeter::add_stages(const JobRecord& job, TimePoint received, const DeviceTimes& device) {
  const std::array<TimePoint::duration, kStageNames.size()> stages{
      (job.staging - received) + (device.kernels_start - device.upload_end),
      device.upload_start - job.staging,
      device.upload_end - device.upload_start,
      device.kernels_end - device.kernels_start,
      job.collected - device.kernels_end,
      job.published - job.collected};
  for (std::size_t stage = 0; stage < stages.size(); ++stage) stages_[stage].add(stages[stage]);
}

void JobMeter::add_to_trace(const JobRecord& job, const DeviceTimes& device) {
  using enum TraceEvent::Track;
  const auto add_span = [&](TraceEvent::Track track, const char* name, TimePoint start, TimePoint end) {
    if (end > start) trace_->add({track, name, start, end, job.position, job.samples});
  };
  add_span(host, "stage", job.staging, job.submitting);
  add_span(host, "submit", job.submitting, job.submitted);
  add_span(upload, "upload", device.upload_start, device.upload_end);
  add_span(kernels, "kernels", device.kernels_start, device.kernels_end);
  add_span(download, "download", device.kernels_end, device.download_end);
  add_span(host, "publish", job.collected, job.published);
}

std::array<LatencySummary, kStageNames.size()> JobMeter::stages_us() const {
  std::array<LatencySummary, kStageNames.size()> summaries;
  std::ranges::transform(stages_, summaries.begin(), &LatencyHistogram::summary);
  return summaries;
}

Load JobMeter::load(TimePoint now) {
  totals_.at = now;
  if (now - newer_.at >= kLoadInterval) older_ = std::exchange(newer_, totals_);
  const double occupied = totals_.occupied - older_.occupied;
  // The timed jobs tell what share of a job's time its kernels take.
  const Totals from = totals_.timed_occupied > older_.timed_occupied ? older_ : Totals{};
  const double share = ratio(totals_.timed_kernels - from.timed_kernels, totals_.timed_occupied - from.timed_occupied);
  return {.device_busy_fraction = std::min(ratio(occupied * share, seconds(now - older_.at)), 1.0),
          .headroom = ratio(totals_.stream - older_.stream, occupied)};
}

double JobMeter::trial_samples_per_s() const { return ratio(timed_trial_samples_, totals_.timed_kernels); }

}  // namespace dechirp
