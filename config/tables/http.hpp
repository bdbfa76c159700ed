#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dechirp {

struct HttpSettings {
  bool operator==(const HttpSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [http], if `top` has it. Relative paths start at `folder`.
void read_http(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
