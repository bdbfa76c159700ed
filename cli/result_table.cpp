#include "cli/result_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/terminal_text.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/result_parser.hpp"
#include "io/zmq/topics.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

using Json = nlohmann::json;

std::string in_stream(const Json& result) {
  const std::string stream = result.value("stream", "input");
  return stream == "input" ? "" : ", in " + stream;
}

/// One of a kind that only a newer service knows is shown as it came.
std::string describe_fields(const Json& detection) {
  for (const Kind* kind : search_kinds()) {
    if (detection.value("kind", kind->name) != kind->name || !detection.contains(kind->trial)) continue;
    std::string text;
    for (const Field& field : kind->fields) {
      const auto shown = fmt::runtime(field.shown);
      const std::string key(field.name);
      if (field.type == Field::Type::real) text += fmt::format(shown, detection.value(key, 0.0));
      if (field.type == Field::Type::whole) text += fmt::format(shown, detection.value(key, 0L));
      if (field.type == Field::Type::text) text += fmt::format(shown, detection.value(key, ""));
    }
    if (detection.contains("sigma")) text += fmt::format(", {:.1f} sigma", detection.value("sigma", 0.0));
    return text + in_stream(detection);
  }
  return detection.dump();
}

std::string detection_row(const Json& detection) {
  const std::string veto = detection.value("veto", "");
  return fmt::format("{:>12.6f} {:>12}  {:<12} {:>6.1f} {:>9.4g}  {}{}", detection.value("time_s", 0.0),
                     detection.value("index", 0L), detection.value("search", ""), detection.value("snr_db", 0.0),
                     detection.value("log10_p", 0.0), describe_fields(detection),
                     veto.empty() ? "" : "  (vetoed: " + veto + ")");
}

std::string status_row(const Json& status) {
  const Json latency = status.value("latency_us", Json::object());
  return fmt::format(
      "status: {}; {} received, {} pending, {} dropped, {} lost, {} rejected; p50 {:.0f} us, p99 {:.0f} us",
      status.value("backend", ""), status.value("samples_received", 0L), status.value("samples_pending", 0L),
      status.value("samples_dropped", 0L), status.value("samples_lost", 0L), status.value("messages_rejected", 0L),
      latency.value("p50", 0.0), latency.value("p99", 0.0));
}

std::string describe_event(const Json& event) {
  const std::string kind = event.value("kind", "");
  const std::int64_t samples = event.value("samples", 0L);
  if (kind == "gap") return fmt::format("{} samples never arrived", samples);
  if (kind == "drop") return fmt::format("{} samples were shed", samples);
  if (kind == "epoch") {
    return fmt::format("epoch {} begins at {:.1f} Hz", event.value("epoch", 0L),
                       event.value("center_frequency_hz", 0.0));
  }
  return event.contains("samples") ? fmt::format("{} samples", samples) : "";
}

std::string event_row(const Json& event) {
  std::string text = describe_event(event);
  if (const std::string detail = event.value("detail", ""); !detail.empty())
    text += (text.empty() ? "" : ": ") + detail;
  std::ranges::replace(text, '\n', ' ');
  const std::string kind = "-- " + event.value("kind", "event");
  return fmt::format("{:>12} {:>12}  {:<12} {}", "", event.value("index", 0L), kind, text + in_stream(event));
}

std::string published_signal_row(const Result& result, SignalTable& signals) {
  try {
    return signals.row(parse_signal(result)) + in_stream(result.object);
  } catch (const InputError&) {
    return result.topic + " " + result.object.dump();
  }
}

std::string any_row(const Result& result, SignalTable& signals) {
  if (result.topic.starts_with("detection/")) return detection_row(result.object);
  if (result.topic.starts_with("signal/")) return published_signal_row(result, signals);
  if (result.topic == kStatusTopic) return status_row(result.object);
  if (result.topic == kEventTopic) return event_row(result.object);
  return result.topic + " " + result.object.dump();
}

}  // namespace

std::string table_heading() {
  return fmt::format("{:>12} {:>12}  {:<12} {:>6} {:>9}  {}", "time_s", "index", "search", "snr_db", "log10_p",
                     "signal");
}

std::string table_row(const Result& result) {
  SignalTable alone;
  return table_row(result, alone);
}

std::string table_row(const Result& result, SignalTable& signals) {
  return without_control_characters(any_row(result, signals));
}

}  // namespace dechirp
