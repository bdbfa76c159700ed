#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/benchmarks.hpp"

namespace dechirp::bench {

/// A search of a whole band, with a signal planted at the start of its stream.
struct TelescopeWorkload {
  /// As `--telescope` takes it.
  std::string name;
  /// An [input] and one [[search]].
  std::string toml;
  /// The stream's first samples, in the wire format.
  std::function<std::vector<std::byte>(const Settings&)> opening;
  /// Tells what became of the signal, from the first detections, as "found" and perhaps "sigma_kept". Throws
  /// runtime_error if it was missed.
  std::function<Json(const std::vector<Detection>&)> judge;
  /// What follows the opening over and over, if not plain noise.
  std::function<std::vector<std::byte>(const Settings&)> loop{};
};

/// Each is defined in the file of its name.
TelescopeWorkload survey();
TelescopeWorkload wide_band();
TelescopeWorkload radar(bool deramped);

/// Times the named workloads, or all for "all", on every contender.
void telescopes(Report& report, const std::vector<std::string>& names, const std::vector<Contender>& contenders,
                double seconds);

}  // namespace dechirp::bench
