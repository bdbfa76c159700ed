#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace dechirp {

struct CoincidenceSettings {
  /// For each search that it applies to: what is seen in this many streams at once is interference.
  std::map<std::string, std::uint32_t> min_streams{};
  /// How far apart in time two detections may lie, which allows for the streams' clocks.
  double window_s = 0.001;
  /// How long a detection is held for the other streams' to come.
  double wait_s = 0.5;

  bool operator==(const CoincidenceSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [coincidence], if `top` has it, for a service with those streams. `settings` must still have every search.
void read_coincidence(const Value& top, const std::vector<std::string>& streams, Settings& settings);
}  // namespace config

}  // namespace dechirp
