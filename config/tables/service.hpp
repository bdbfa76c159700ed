#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dechirp {

struct ServiceSettings {
  /// The control socket's path. Empty takes one in the runtime folder.
  std::string control{};
  /// How long the input may pause before it is reported as silent.
  double silence_s = 2;
  /// SCHED_FIFO, 1 to 99; 0 is ordinary scheduling.
  std::uint32_t realtime_priority = 0;
  /// Empty means all.
  std::vector<std::uint32_t> cpus{};

  bool operator==(const ServiceSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [service], if `top` has it. Relative paths start at `folder`.
void read_service(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
