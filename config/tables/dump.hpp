#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

struct DumpSettings {
  bool operator==(const DumpSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [dump], if `top` has it. Relative paths start at `folder`.
void read_dump(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
