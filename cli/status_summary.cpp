#include "cli/status_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "signal/packet_counts.hpp"

namespace dechirp {
namespace {

using Json = nlohmann::json;

std::string with_commas(const Json& count) {
  std::string digits = std::to_string(count.get<std::uint64_t>());
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string describe_uptime(double uptime_s) {
  const auto seconds = static_cast<std::int64_t>(uptime_s);
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{} d {} h", seconds / 86400, seconds / 3600 % 24);
}

std::string describe_latency(double latency_us) {
  if (latency_us < 1e3) return fmt::format("{:.0f} us", latency_us);
  return latency_us < 1e6 ? fmt::format("{:.1f} ms", latency_us / 1e3) : fmt::format("{:.1f} s", latency_us / 1e6);
}

std::string describe_state(const Json& status) {
  for (const Json& stream : status.value("streams", Json::array())) {
    if (stream.contains("error")) return "a stream has STOPPED";
  }
  if (!status.at("healthy").get<bool>()) return "STALLED: samples wait, and the searches make no progress";
  return status.at("input_silent").get<bool>() ? "healthy, but the input is silent" : "healthy";
}

std::string describe_compute(const Json& status) {
  if (status.value("backend", "").empty()) return "none";
  std::string text = fmt::format("{} ({})", status.value("backend", ""), status.value("device", ""));
  if (status.at("on_fallback").get<bool>()) text += ", in place of a device that failed";
  if (const double headroom = status.at("headroom"); headroom > 0) text += fmt::format("; headroom {:.1f}x", headroom);
  return text;
}

/// A count, and how much of the stream it is.
std::string describe_samples(const Json& status, const char* key) {
  const double seconds = status.at(key).get<double>() / status.at("service").at("sample_rate_hz").get<double>();
  return fmt::format("{:>19} {:>12.3f} s", with_commas(status.at(key)), seconds);
}

std::string describe_packets(const Json& counts) {
  std::string text = "\nPackets\n";
  for (const PacketCounterName& counter : kPacketCounters) {
    text += fmt::format("  {:<15}{:>15}\n", counter.name, with_commas(counts.at(counter.name)));
  }
  return text;
}

/// A row for each stream of packets, in columns as wide as their figures.
std::string describe_packets_by_stream(const Json& status) {
  std::vector<std::vector<std::string>> rows{{"Packets"}};
  for (const PacketCounterName& counter : kPacketCounters) rows.front().emplace_back(counter.name);
  const auto add = [&rows](const std::string& name, const Json& counts) {
    rows.push_back({"  " + name});
    for (const PacketCounterName& counter : kPacketCounters)
      rows.back().push_back(with_commas(counts.at(counter.name)));
  };
  for (const Json& stream : status.at("streams")) {
    if (stream.contains("packets")) add(stream.value("name", ""), stream.at("packets"));
  }
  add("in all", status.at("packets"));

  std::array<std::size_t, 1 + kPacketCounters.size()> widths{};
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), row[i].size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    text += fmt::format("\n{:<{}}", row.front(), widths.front());
    for (std::size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths.at(i));
  }
  return text + '\n';
}

/// An older service states nothing of interference.
std::string describe_search(const Json& search) {
  const Json vetoes = search.value("vetoed", Json::object());
  std::string vetoed;
  for (const auto& [reason, count] : vetoes.items()) {
    vetoed += fmt::format("{}{} {}", vetoed.empty() ? "" : ", ", with_commas(count), reason);
  }
  return fmt::format("  {:<15}{:>15} {:>14} {:>8.1f}% {:>6.1f} dB  {}\n", search.value("name", ""),
                     with_commas(search.at("frames")), with_commas(search.at("detections")),
                     100 * search.value("excised_fraction", 0.0), search.value("sensitivity_loss_db", 0.0),
                     vetoed.empty() ? "none" : vetoed);
}

std::string describe_streams(const Json& streams) {
  constexpr auto kRow = "{:<17}{:>19} {:>14} {:>14} {:>6}  {}\n";
  std::string text = '\n' + fmt::format(kRow, "Streams", "received", "dropped", "lost", "epoch", "state");
  for (const Json& stream : streams) {
    const std::string device = stream.contains("device_index") ? ", device " + stream.at("device_index").dump() : "";
    std::string state = stream.contains("error")
                            ? "STOPPED: " + stream.value("error", "")
                            : fmt::format("{}; {}{}; {}", describe_state(stream), describe_compute(stream), device,
                                          stream.value("endpoint", ""));
    std::ranges::replace(state, '\n', ' ');
    text += fmt::format(kRow, "  " + stream.value("name", ""), with_commas(stream.at("samples_received")),
                        with_commas(stream.at("samples_dropped")), with_commas(stream.at("samples_lost")),
                        with_commas(stream.at("epoch")), state);
  }
  return text;
}

/// `subject` goes before it. Empty if nothing has been rejected.
std::string describe_last_rejection(const Json& status, const std::string& subject) {
  if (!status.contains("last_rejection")) return {};
  const Json& last = status.at("last_rejection");
  const std::string sender = last.value("sender", "");
  std::string cause = last.value("cause", "");
  std::ranges::replace(cause, '\n', ' ');
  return fmt::format("  {}{}, the last{}: {}\n", subject, with_commas(status.at("messages_rejected")),
                     sender.empty() ? "" : " from " + sender, cause);
}

std::string describe_rejections(const Json& status, const Json& streams) {
  std::string text;
  if (streams.size() <= 1) {
    text = describe_last_rejection(status, "");
  } else {
    for (const Json& stream : streams) text += describe_last_rejection(stream, stream.value("name", "") + ": ");
  }
  return text.empty() ? text : "\nRejected messages\n" + text;
}

}  // namespace

std::string summarise_status(const std::string& status_json) {
  const Json status = Json::parse(status_json);
  const Json& service = status.at("service");
  std::string text = fmt::format("{}: {}\n", service.value("name", ""), describe_state(status));
  const auto row = [&text](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<11}{}\n", label, value);
  };
  row("Service", fmt::format("pid {}, up {}, {}", service.value("pid", 0), describe_uptime(status.at("uptime_s")),
                             service.value("config", "")));
  const double rate_hz = service.value("sample_rate_hz", 0.0);
  const bool is_spectra = status.contains("input") && status.at("input").contains("spectra");
  const std::string rate =
      is_spectra ? fmt::format("{:g} spectra/s", rate_hz) : fmt::format("{:g} MS/s", rate_hz / 1e6);
  const Json streams = status.value("streams", Json::array());
  if (streams.size() <= 1)
    row("Input", fmt::format("{}, {} at {}; epoch {}, index {}", service.value("input_endpoint", ""),
                             service.value("format", ""), rate, with_commas(status.at("epoch")),
                             with_commas(status.at("index"))));
  row("Output", service.value("output_endpoint", ""));
  row("Compute", describe_compute(status));
  const Json& latency = status.at("latency_us");
  row("Latency", fmt::format("p50 {}, p99 {}, max {}", describe_latency(latency.at("p50")),
                             describe_latency(latency.at("p99")), describe_latency(latency.at("max"))));
  row("So far", fmt::format("reloads {}, failovers {}, rejected messages {}, dumps {}, failed dumps {}",
                            with_commas(status.at("reloads")), with_commas(status.at("failovers")),
                            with_commas(status.at("messages_rejected")), with_commas(status.at("dumps_written")),
                            with_commas(status.at("dumps_failed"))));

  if (streams.size() > 1) {
    text += describe_streams(streams);
  } else {
    text += "\nSamples\n";
    for (const char* part : {"received", "processed", "pending", "dropped", "lost"})
      row(part, describe_samples(status, fmt::format("samples_{}", part).c_str()));
  }
  if (status.contains("packets"))
    text += streams.size() > 1 ? describe_packets_by_stream(status) : describe_packets(status.at("packets"));
  text +=
      fmt::format("\n{:<17}{:>15} {:>14} {:>9} {:>9}  vetoed\n", "Searches", "frames", "detections", "excised", "loss");
  for (const Json& search : status.at("searches")) text += describe_search(search);
  text += describe_rejections(status, streams);
  if (const Json diagnoses = status.value("diagnoses", Json::array()); !diagnoses.empty()) {
    text += "\nWarnings\n";
    for (const Json& diagnosis : diagnoses) text += fmt::format("  {}\n", diagnosis.value("message", ""));
  }
  if (service.contains("reload_error")) {
    text += fmt::format("\nThe last reload failed:\n{}\n", service.value("reload_error", ""));
  }
  return text;
}

}  // namespace dechirp
