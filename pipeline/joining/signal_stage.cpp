#include "pipeline/joining/signal_stage.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/joining/fields.hpp"
#include "pipeline/search.hpp"
#include "signal/stamp.hpp"

namespace dechirp {

SignalStage::SignalStage(const SearchPlan& plan, const EpochContext& context, SearchStatus& status)
    : plan_(plan),
      context_(context),
      joiner_(plan.settings.search->joiner(plan, context.center_frequency_hz)),
      reports_(status) {
  if (!joiner_) joiner_ = join_by_fields(plan, context.center_frequency_hz);
}

void SignalStage::join(const std::vector<Detection>& detections, double settled_s) {
  unvetoed_.clear();
  for (const Detection& detection : detections) {
    if (detection.veto.empty()) unvetoed_.push_back(&detection);
  }
  if (!unvetoed_.empty()) joiner_->add(unvetoed_, reports_);
  joiner_->advance(settled_s, reports_);
  has_ended_ = std::isinf(settled_s);
}

void SignalStage::publish() {
  std::vector<Signal> signals = reports_.take();
  std::ranges::stable_sort(signals, {}, &Signal::start_s);
  for (Signal& signal : signals) {
    place(signal);
    context_.sink.on_signal(signal);
  }
}

void SignalStage::place(Signal& signal) const {
  const double rate_hz = plan_.stream.sample_rate_hz;
  const Timeline& timeline = context_.timeline;
  std::int64_t end = std::llround(signal.end_s() * rate_hz);
  // Until the epoch's end, how far the stream has come depends on how it was cut.
  if (has_ended_) end = std::min(end, timeline.end());
  const std::int64_t first = std::max<std::int64_t>(std::llround(signal.start_s * rate_hz), timeline.first());
  if (signal.time_ns) signal.time_ns = Stamp{signal.index, *signal.time_ns}.time_at(first, rate_hz);
  signal.search = plan_.settings.name;
  signal.epoch = context_.epoch;
  signal.index = first;
  signal.samples = std::max<std::int64_t>(end - first, 1);
  signal.start_s = static_cast<double>(first) / rate_hz;
  signal.duration_s = static_cast<double>(signal.samples) / rate_hz;
  for (TrackPoint& point : signal.track) {
    const double time_s = std::clamp(point.time_s, signal.start_s, signal.end_s());
    point = {time_s, point.frequency_hz + signal.rate_hz_per_s.value_or(0) * (time_s - point.time_s)};
  }
}

}  // namespace dechirp
