#include "bench/telescopes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/configuration.hpp"
#include "dechirp/error.hpp"
#include "searches/kinds.hpp"
#include "signal/json.hpp"

namespace dechirp::bench {
namespace {

std::vector<TelescopeWorkload> named_workloads(const std::vector<std::string>& names) {
  std::vector<TelescopeWorkload> all{survey(), wide_band(), radar(false), radar(true)};
  std::vector<std::string> known{"all", "seti"};
  for (const TelescopeWorkload& work : all) known.push_back(work.name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      throw InputError(fmt::format("--telescope is \"{}\", but must be one of {}.", name, fmt::join(known, ", ")));
  }
  if (std::ranges::count(names, "all") == 0)
    std::erase_if(all, [&](const TelescopeWorkload& work) { return std::ranges::count(names, work.name) == 0; });
  return all;
}

void time_streams(Report& report, const std::vector<TelescopeWorkload>& workloads,
                  const std::vector<Contender>& contenders, double seconds) {
  report.begin_table("telescopes", "Whole bands, from the host's memory to detections",
                     {{"workload", "/workload", 0, 10},
                      {"back end", "/backend"},
                      {"times real time", "/times_real_time", 2},
                      {"GB/s", "/gb_per_s", 2, 6},
                      {"S/N kept", "/sigma_kept", 2},
                      {"found", "/found"}});
  for (const TelescopeWorkload& work : workloads) {
    Settings settings = Configuration(work.toml, work.name).settings(search_kinds());
    TimedStream stream;
    if (work.opening) stream.opening = work.opening(settings);
    if (work.loop) stream.loop = work.loop(settings);
    for (const Contender& contender : contenders) {
      settings.compute = contender.compute;
      try {
        const Throughput measured = measure_throughput(settings, seconds, stream);
        const double speed = measured.samples_per_s / settings.input.sample_rate_hz;
        Json row{{"workload", work.name},
                 {"backend", contender.name},
                 {"device", measured.status.device},
                 {"times_real_time", speed},
                 {"gb_per_s", 1e-9 * measured.samples_per_s * static_cast<double>(settings.input.sample_bytes())}};
        row["stages_us"] = Json::parse(to_json(measured.status, 0))["stages_us"];
        row.update(work.judge(measured.detections));
        report.add_row(row);
        report.note(fmt::format("{}: {}", contender.name, measured.status.device));
      } catch (const std::runtime_error& error) {
        report.fail(fmt::format("{} on {}: {}", work.name, contender.name, error.what()));
      }
    }
  }
}

}  // namespace

void telescopes(Report& report, const std::vector<std::string>& names, const std::vector<Contender>& contenders,
                double seconds) {
  if (const auto streams = named_workloads(names); !streams.empty()) time_streams(report, streams, contenders, seconds);
  if (std::ranges::count(names, "all") + std::ranges::count(names, "seti") > 0) seti(report, contenders, seconds);
}

}  // namespace dechirp::bench
