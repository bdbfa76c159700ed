#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

struct DumpSettings {
  enum class WhenFull { refuse, remove_oldest };

  /// Absolute.
  std::string folder{};
  /// The searches whose detections trigger a dump; all by default.
  std::optional<std::vector<std::string>> searches{};
  /// With these, signals of these classes trigger in place of detections.
  std::optional<std::vector<std::string>> signals{};
  /// Less significant detections trigger nothing.
  double max_log10_p = 0;
  /// From a detection's index. By default they follow from its search.
  std::optional<double> before_s{};
  std::optional<double> after_s{};
  /// Overlapping triggers share a dump until it is this long.
  double merge_s = 10;
  double quota_mb = 10'000;
  WhenFull when_full = WhenFull::refuse;
  /// For the samples of dumps that are not yet on disk.
  double memory_mb = 2'000;

  bool operator==(const DumpSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [dump], if `top` has it, and raises `input.history_s` for it. Relative paths start at `folder`.
void read_dump(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
