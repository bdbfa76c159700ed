#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

struct CoincidenceSettings {
  /// What is seen in this many streams at once is interference.
  std::uint32_t min_streams = 2;
  /// Those that it applies to; all by default.
  std::optional<std::vector<std::string>> searches{};
  /// How far apart in time two detections may lie, which allows for the streams' clocks.
  double window_s = 0.001;
  /// How long a detection is held for the other streams' to come.
  double wait_s = 0.5;

  bool operator==(const CoincidenceSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [coincidence], if `top` has it, for a service with that many streams.
void read_coincidence(const Value& top, std::uint32_t streams, Settings& settings);
}  // namespace config

}  // namespace dechirp
