#include "bench/benchmarks.hpp"
#include "kernels/opencl/round_trip.hpp"

namespace dechirp::bench {

void round_trips(Report& report, const Contender& contender, double seconds) {
  const RoundTrip trip = make_round_trip({.device = contender.compute.device});
  report.begin_table("round_trip", "Upload, power kernel and download of a block a millisecond: median microseconds",
                     {{"bytes", "/bytes", 0, 10},
                      {"buffers made per block", "/per_block_us", 1},
                      {"kept, pageable", "/pageable_us", 1},
                      {"kept, pinned", "/pinned_us", 1}});
  report.note("opencl: " + trip.device);
  for (const std::size_t bytes : {32U << 10U, 1U << 20U}) {
    report.add_row({{"device", trip.device},
                    {"bytes", bytes},
                    {"per_block_us", trip.median_us(Buffers::per_block, bytes, seconds)},
                    {"pageable_us", trip.median_us(Buffers::pageable, bytes, seconds)},
                    {"pinned_us", trip.median_us(Buffers::pinned, bytes, seconds)}});
  }
}

}  // namespace dechirp::bench
