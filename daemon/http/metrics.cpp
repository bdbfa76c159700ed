#include "daemon/http/metrics.hpp"

#include <fmt/format.h>

#include <functional>

namespace dechirp::http {
namespace {

constexpr double kMicrosecondsPerSecond = 1e6;

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char letter : value) {
    if (letter == '\\' || letter == '"') text += '\\';
    // A device's name comes from its driver, and one byte that is not UTF-8 would fail the whole scrape.
    text += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return text + '"';
}

class Exposition {
 public:
  /// Starts a metric. Its name tells a counter from a gauge.
  Exposition& metric(std::string_view name, std::string_view help) {
    return start(name, name.ends_with("_total") ? "counter" : "gauge", help);
  }
  Exposition& histogram(std::string_view name, std::string_view help) { return start(name, "histogram", help); }

  template <class Number>
  void value(Number number, const std::string& labels = {}, std::string_view suffix = {}) {
    // The plus makes a number of a bool.
    text_ += fmt::format("dechirp_{}{}{} {}\n", name_, suffix, labels.empty() ? "" : '{' + labels + '}', +number);
  }

  void buckets(const LatencySummary& latency, const std::string& labels = {}) {
    const std::string before = labels.empty() ? "" : labels + ',';
    for (std::size_t i = 0; i < kLatencyBoundsUs.size(); ++i) {
      const std::string bound = fmt::format("{}", kLatencyBoundsUs.at(i) / kMicrosecondsPerSecond);
      value(latency.at_most.at(i), before + metric_label("le", bound), "_bucket");
    }
    value(latency.count, before + metric_label("le", "+Inf"), "_bucket");
    value(latency.sum / kMicrosecondsPerSecond, labels, "_sum");
    value(latency.count, labels, "_count");
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Exposition& start(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP dechirp_{0} {1}\n# TYPE dechirp_{0} {2}\n", name, help, type);
    return *this;
  }

  std::string_view name_;
  std::string text_;
};

void add_accounting_metrics(Exposition& out, const Status& status) {
  out.metric("samples_received_total", "Samples taken in: processed + dropped + pending.")
      .value(status.samples_received);
  out.metric("samples_processed_total", "Samples that every search has finished.").value(status.samples_processed);
  out.metric("samples_dropped_total", "Samples shed in an overload.").value(status.samples_dropped);
  out.metric("samples_pending", "Samples waiting or in work.").value(status.samples_pending);
  out.metric("samples_lost_total", "Samples in gaps, which never arrived.").value(status.samples_lost);
  out.metric("messages_rejected_total", "Input messages that could not be used.").value(status.messages_rejected);
  out.metric("input_silent", "1 while no samples arrive.").value(status.input_silent);
  out.metric("clipped_ratio", "Share of the samples since start-up at either end of their range.")
      .value(status.clipped_fraction);
  out.metric("diagnosis", "1 for each likely mistake in the input, or in a search's settings.");
  for (const Diagnosis& diagnosis : status.diagnoses) {
    out.value(1, metric_label("cause", diagnosis.cause) + ',' + metric_label("search", diagnosis.search));
  }
  out.metric("epoch", "The stream's epoch, counted from 0.").value(status.epoch);
}

void add_packet_metrics(Exposition& out, const Status& status) {
  if (!status.packets) return;
  for (const PacketCounterName& counter : kPacketCounters) {
    const std::string name = fmt::format("packets_{}_total", counter.name);
    out.metric(name, counter.help).value((*status.packets).*counter.member);
    const std::string name_by_stream = "stream_" + name;
    out.metric(name_by_stream, counter.help);
    for (const Status& stream : status.streams) {
      if (stream.packets) out.value((*stream.packets).*counter.member, metric_label("stream", stream.name));
    }
  }
}

void add_service_metrics(Exposition& out, const Status& status) {
  out.metric("backend_info", "What the searches run on.")
      .value(1, metric_label("backend", status.backend) + ',' + metric_label("device", status.device));
  out.metric("on_fallback", "1 while the CPU stands in for a device that failed.").value(status.on_fallback);
  out.metric("failovers_total", "Times that the CPU took over from a device.").value(status.failovers);
  out.metric("reloads_total", "Reloads that took effect.").value(status.reloads);
  out.metric("dumps_written_total", "Dumps of raw samples written.").value(status.dumps_written);
  out.metric("dumps_failed_total", "Dumps of raw samples that failed.").value(status.dumps_failed);
  out.metric("headroom_ratio", "Seconds of stream searched for each second of work; 0 while nothing arrives.")
      .value(status.load.headroom);
  out.metric("device_busy_ratio", "Share of the time in which kernels run.").value(status.load.device_busy_fraction);
  out.metric("buffer_bytes", "The history and the back end's buffers.").value(status.buffer_bytes);
  out.metric("uptime_seconds", "Time since start-up.").value(status.uptime_s);
  if (!status.compare) return;
  out.metric("compare_frames_total", "Frames rerun on the CPU.").value(status.compare->frames);
  out.metric("compare_max_error_ratio", "Largest difference from the CPU, over the strongest cell of its frame.")
      .value(status.compare->max_error);
  out.metric("compare_screen_checked_total", "Rerun frames of screened searches that held a clear peak.")
      .value(status.compare->screen_checked);
  out.metric("compare_screen_missed_total", "Those in which the search found no peak about as strong.")
      .value(status.compare->screen_missed);
}

void add_latency_metrics(Exposition& out, const Status& status) {
  out.histogram("latency_seconds", "From the message that completes a frame to the publishing of its results.")
      .buckets(status.latency_us);
  out.histogram("stage_latency_seconds", "The stages of the latency, for the jobs that are timed.");
  for (std::size_t i = 0; i < kStageNames.size(); ++i) {
    out.buckets(status.stages_us.at(i), metric_label("stage", kStageNames.at(i)));
  }
}

void add_search_metrics(Exposition& out, const Status& status) {
  const auto add = [&](std::string_view name, std::string_view help, auto SearchStatus::*member) {
    out.metric(name, help);
    for (const SearchStatus& search : status.searches) out.value(search.*member, metric_label("search", search.name));
  };
  add("frames_total", "Frames searched.", &SearchStatus::frames);
  add("detections_total", "Detections published.", &SearchStatus::detections);
  add("detections_capped_total", "Detections withheld by max_detections_per_s.", &SearchStatus::detections_capped);
  add("peaks_overflowed_total", "Weakest peaks left out of full lists.", &SearchStatus::peaks_overflowed);
  add("confirmations_skipped_total", "Bright rows beyond the screen's budget.", &SearchStatus::confirmations_skipped);
  add("blanked_ratio", "Share of the samples blanked as impulses.", &SearchStatus::blanked_fraction);
  add("kurtosis_blanked_ratio", "Share of the bins blanked for their kurtosis.",
      &SearchStatus::kurtosis_blanked_fraction);
  add("excised_ratio", "Share of the times and frequencies excised as interference.", &SearchStatus::excised_fraction);
  add("sensitivity_loss_db", "Decibels by which a signal must now be stronger than on the quiet noise floor.",
      &SearchStatus::sensitivity_loss_db);
  out.metric("vetoed_total", "Signals taken for interference, by their shape.");
  for (const SearchStatus& search : status.searches) {
    for (const auto& [reason, count] : search.vetoed) {
      out.value(count, metric_label("search", search.name) + ',' + metric_label("reason", reason));
    }
  }
}

void add_stream_metrics(Exposition& out, const Status& status) {
  const auto add = [&](std::string_view name, std::string_view help, auto figure) {
    out.metric(name, help);
    for (const Status& stream : status.streams)
      out.value(std::invoke(figure, stream), metric_label("stream", stream.name));
  };
  add("stream_samples_received_total", "Samples that a stream has taken in.", &Status::samples_received);
  add("stream_samples_processed_total", "Those that every search has finished.", &Status::samples_processed);
  add("stream_samples_dropped_total", "Those shed in an overload.", &Status::samples_dropped);
  add("stream_samples_pending", "Those waiting or in work.", &Status::samples_pending);
  add("stream_samples_lost_total", "Samples in a stream's gaps.", &Status::samples_lost);
  add("stream_messages_rejected_total", "A stream's messages that could not be used.", &Status::messages_rejected);
  add("stream_epoch", "A stream's epoch, counted from 0.", &Status::epoch);
  add("stream_healthy", "0 while a stream is stuck, or has stopped.", &Status::healthy);
  add("stream_input_silent", "1 while no samples reach a stream.", &Status::input_silent);
  add("stream_on_fallback", "1 while the CPU stands in for a stream's device.", &Status::on_fallback);
  add("stream_headroom_ratio", "Seconds of a stream searched for each second of work.",
      [](const Status& stream) { return stream.load.headroom; });
  out.metric("stream_detections_total", "Detections published from a stream.");
  for (const Status& stream : status.streams) {
    for (const SearchStatus& search : stream.searches)
      out.value(search.detections, metric_label("stream", stream.name) + ',' + metric_label("search", search.name));
  }
}

}  // namespace

std::string metrics_text(const ServerFigures& server, const Status* status) {
  Exposition out;
  out.metric("healthy", "1 while /healthz answers 200.").value(server.healthy);
  out.metric("http_pages", "Live pages that are open.").value(server.pages);
  out.metric("events_total", "Events published.");
  for (std::size_t i = 0; i < kEventNames.size(); ++i) {
    out.value(server.events.at(i), metric_label("kind", kEventNames.at(i)));
  }
  if (status != nullptr) {
    add_accounting_metrics(out, *status);
    add_packet_metrics(out, *status);
    add_service_metrics(out, *status);
    add_latency_metrics(out, *status);
    add_search_metrics(out, *status);
    add_stream_metrics(out, *status);
  }
  return out.text();
}

}  // namespace dechirp::http
