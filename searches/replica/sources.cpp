#include "searches/replica/sources.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

namespace dechirp::replica {
namespace {

using config::Node;
using config::parse_number;
using config::split;
using config::Value;

constexpr std::size_t kMaxReplicas = 4096;
constexpr std::string_view kGpsPrefix = "gps-l1ca:";
constexpr std::string_view kSweepPrefix = "sweep:";
constexpr int kLastPrn = 32;

int read_prn(std::string_view text, const Value& entry) {
  const double prn = parse_number(text).value_or(0);
  if (prn < 1 || prn > kLastPrn || prn != std::floor(prn)) {
    entry.reject("GPS codes from 1 to 32", R"(Write them as in "gps-l1ca:1-32" or "gps-l1ca:3,7,20-24".)");
  }
  return static_cast<int>(prn);
}

std::vector<ReplicaSource> gps_codes(std::string_view ranges, const Value& entry) {
  std::vector<ReplicaSource> codes;
  for (const std::string_view range : split(ranges, ',')) {
    if (codes.size() > kLastPrn) break;  // One is repeated, which the caller reports.
    const std::size_t dash = range.find('-');
    const int first = read_prn(range.substr(0, dash), entry);
    const int last = dash == std::string_view::npos ? first : read_prn(range.substr(dash + 1), entry);
    if (last < first) entry.reject("a rising range", fmt::format("Write {}-{}.", last, first));
    for (int prn = first; prn <= last; ++prn) codes.push_back({fmt::format("{}{}", kGpsPrefix, prn), GpsCode{prn}});
  }
  return codes;
}

ReplicaSource sweep_from_text(const std::string& text, const Value& entry) {
  const config::Words parts = split(text, ':');
  if (parts.size() == 4) {
    const auto start_hz = parse_number(parts[1]);
    const auto stop_hz = parse_number(parts[2]);
    const double duration_s = parse_number(parts[3]).value_or(0);
    if (start_hz && stop_hz && duration_s > 0) return {text, Sweep{*start_hz, *stop_hz, duration_s}};
  }
  entry.reject("\"sweep:START_HZ:STOP_HZ:DURATION_S\" with a duration above 0",
               "An example is \"sweep:1000:15000:0.3\".");
}

ReplicaSource sweep_from_table(const Value& table) {
  table.expect_keys({"start_hz", "stop_hz", "duration_s"});
  const Sweep sweep{table.require("start_hz", "1000").number(), table.require("stop_hz", "15000").number(),
                    table.require("duration_s", "0.3").positive()};
  return {fmt::format("{}{}:{}:{}", kSweepPrefix, sweep.start_hz, sweep.stop_hz, sweep.duration_s), sweep};
}

std::vector<ReplicaSource> expand(const Value& entry, const std::filesystem::path& folder,
                                  std::vector<RecordedWaveform>& waveforms) {
  if (entry.is(Node::Type::table)) return {sweep_from_table(entry)};
  const std::string text = entry.text();
  if (text.starts_with(kGpsPrefix)) return gps_codes(std::string_view(text).substr(kGpsPrefix.size()), entry);
  if (text.starts_with(kSweepPrefix)) return {sweep_from_text(text, entry)};

  const std::filesystem::path path = entry.node().from_command_line ? std::filesystem::path(text) : folder / text;
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    entry.reject(R"("gps-l1ca:1-32", "sweep:START_HZ:STOP_HZ:DURATION_S" or the path of a recording)",
                 fmt::format("There is no file {}.", config::shown(path.string())));
  }
  waveforms.push_back({path.string()});
  return {{text, Recorded{waveforms.size() - 1}}};
}

}  // namespace

std::vector<ReplicaSource> read_replicas(const Value& list, const std::filesystem::path& folder,
                                         std::vector<RecordedWaveform>& waveforms) {
  std::vector<ReplicaSource> replicas;
  std::set<std::string> names;
  for (const Value& entry : list.items()) {
    for (ReplicaSource& replica : expand(entry, folder, waveforms)) {
      if (!names.insert(replica.name).second) entry.fail("repeats " + replica.name, "Name each replica once.");
      replicas.push_back(std::move(replica));
    }
    if (replicas.size() > kMaxReplicas) {
      list.fail(fmt::format("has more than the limit of {}", kMaxReplicas), "Share them among several searches.");
    }
  }
  if (replicas.empty()) list.reject("a list of at least one replica", R"(An example is ["gps-l1ca:1-32"].)");
  return replicas;
}

}  // namespace dechirp::replica
