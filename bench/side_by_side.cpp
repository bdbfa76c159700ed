#include <fmt/format.h>

#include "bench/benchmarks.hpp"
#include "bench/library_bank.hpp"
#include "dechirp/error.hpp"

namespace dechirp::bench {
namespace {

/// A library bank, and the keys of its figures and of ours over its.
struct Peer {
  std::string name;
  std::string program;
  std::string key = "library";
  std::string ratio_key = "ratio";
};

std::vector<Peer> peers_of(const Contender& contender) {
  if (!contender.is_opencl()) return {{contender.compute.threads == 1 ? "FFTW-1" : "FFTW", "dechirp-fftw-bank"}};
  return {{"cuFFT", "dechirp-cufft-bank"}, {"cuFFTDx", "dechirp-cufftdx-bank", "fused_library", "fused_ratio"}};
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

void add_library(Report& report, const Workload& work, const Contender& contender, const Peer& peer, double seconds,
                 Json& result) {
  try {
    const LibraryResult library = run_library_bank(peer.program, work, contender.compute, seconds);
    report.note(fmt::format("{}: {}", peer.name, library.device));
    result[peer.key] = {{"device", library.device}, {"gsamples_per_s", library.gsamples_per_s}};
    const auto compare = [&](Json& ours) {
      if (ours.contains("gsamples_per_s"))
        ours[peer.ratio_key] = ours["gsamples_per_s"].get<double>() / library.gsamples_per_s;
    };
    compare(result);
    if (result.contains("effective")) compare(result["effective"]);
  } catch (const std::runtime_error& error) {
    report.note(fmt::format("{}: no figure, because {}", peer.name, error.what()));
  }
}

}  // namespace

void side_by_side(Report& report, const std::vector<Workload>& workloads, const std::vector<Contender>& contenders,
                  double seconds, bool with_libraries) {
  std::vector<Column> columns{{"kind", "/kind", 0, 10}, {"length", "/length", 0, 8}, {"trials", "/trials"}};
  for (const Contender& contender : contenders) {
    const std::string place = "/" + contender.name;
    columns.push_back({contender.name, place + "/gsamples_per_s", 3, 9});
    columns.push_back({"effective", place + "/effective/gsamples_per_s", 3, 9});
    if (!with_libraries) continue;
    for (const Peer& peer : peers_of(contender)) {
      columns.push_back({peer.name, fmt::format("{}/{}/gsamples_per_s", place, peer.key), 3, 7});
      columns.push_back({"ratio", fmt::format("{}/{}", place, peer.ratio_key), 2});
    }
  }
  report.begin_table("throughput",
                     "The whole pipeline on noise, in G trial-samples/s: exhaustive, and effective with the screen. "
                     "Ratios are of the first",
                     columns);
  for (const Workload& work : workloads) {
    Json row{{"kind", work.kind()}, {"length", work.length}, {"trials", work.trials}, {"cells", work.cells()}};
    const std::optional<Workload> screened = work.screened();
    for (const Contender& contender : contenders) {
      row[contender.name] = time_product(report, work, contender, seconds);
      if (screened) row[contender.name]["effective"] = time_product(report, *screened, contender, seconds);
      if (!with_libraries) continue;
      for (const Peer& peer : peers_of(contender))
        add_library(report, work, contender, peer, seconds, row[contender.name]);
    }
    report.add_row(row);
  }
}

}  // namespace dechirp::bench
