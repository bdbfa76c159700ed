#include <fmt/format.h>

#include "bench/benchmarks.hpp"
#include "bench/library_bank.hpp"
#include "dechirp/error.hpp"

namespace dechirp::bench {
namespace {

std::string library_name(const Contender& contender) {
  return contender.is_opencl() ? "cuFFT" : contender.compute.threads == 1 ? "FFTW-1" : "FFTW";
}

Json time_product(Report& report, const Workload& work, const Contender& contender, double seconds) {
  try {
    const Throughput found = measure(work, contender.compute, seconds);
    report.note(fmt::format("{}: {}", contender.name, found.status.device));
    return {{"device", found.status.device},
            {"method", found.footprint.methods.front()},
            {"gsamples_per_s", found.trial_samples_per_s / 1e9},
            {"stream_samples_per_s", found.samples_per_s},
            {"frames", found.status.searches.front().frames}};
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    report.fail(fmt::format("{} failed at {} {}: {}", contender.name, work.kind(), work.length, error.what()));
    return Json::object();
  }
}

void add_library(Report& report, const Workload& work, const Contender& contender, double seconds, Json& result) {
  try {
    const LibraryResult library = run_library_bank(work, contender.compute, seconds);
    report.note(fmt::format("{}: {}", library_name(contender), library.device));
    result["library"] = {{"device", library.device}, {"gsamples_per_s", library.gsamples_per_s}};
    if (result.contains("gsamples_per_s"))
      result["ratio"] = result["gsamples_per_s"].get<double>() / library.gsamples_per_s;
  } catch (const std::runtime_error& error) {
    report.note(fmt::format("{}: no figure, because {}", library_name(contender), error.what()));
  }
}

}  // namespace

void side_by_side(Report& report, const std::vector<Workload>& workloads, const std::vector<Contender>& contenders,
                  double seconds, bool with_libraries) {
  std::vector<Column> columns{{"kind", "/kind", 0, 10}, {"length", "/length", 0, 8}, {"trials", "/trials"}};
  for (const Contender& contender : contenders) {
    const std::string place = "/" + contender.name;
    columns.push_back({contender.name, place + "/gsamples_per_s", 3, 9});
    if (!with_libraries) continue;
    columns.push_back({library_name(contender), place + "/library/gsamples_per_s", 3, 7});
    columns.push_back({"ratio", place + "/ratio", 2});
  }
  report.begin_table("throughput", "The whole pipeline on noise, in G trial-samples/s", columns);
  for (const Workload& work : workloads) {
    Json row{{"kind", work.kind()}, {"length", work.length}, {"trials", work.trials}, {"cells", work.cells()}};
    for (const Contender& contender : contenders) {
      row[contender.name] = time_product(report, work, contender, seconds);
      if (with_libraries) add_library(report, work, contender, seconds, row[contender.name]);
    }
    report.add_row(row);
  }
}

}  // namespace dechirp::bench
