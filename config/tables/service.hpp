#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

struct ServiceSettings {
  bool operator==(const ServiceSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [service], if `top` has it. Relative paths start at `folder`.
void read_service(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
