#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "signal/results.hpp"
#include "signal/stream.hpp"

// The JSON that says what binary and bare files have no room for.
namespace dechirp {

/// Something that befell the stored results, and not the stream.
struct StorageNotice {
  /// "missed", "unreadable", "padded", "new_file", "no_cutout" or "service_restarted".
  std::string kind;
  std::string detail;
  std::optional<std::string> topic{};
  std::optional<std::string> file{};
  /// The first row that it concerns.
  std::optional<std::uint64_t> row{};
  /// How many messages or rows.
  std::optional<std::uint64_t> count{};
};

/// One JSON object, on one line.
std::string describe_notice(const StorageNotice& notice);
/// Of a file that starts with `array`, and holds all of its trials or just one.
std::string describe_array_file(const PowerArray& array, std::optional<std::size_t> trial,
                                const Observation& observation);
/// Of a .cand or .dat file that starts with `detection`.
std::string describe_detections_file(const Detection& detection, const Observation& observation);

}  // namespace dechirp
