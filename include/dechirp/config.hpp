#pragma once

#include <string>
#include <vector>

namespace dechirp {

/// A configuration: exactly one of `file`, `preset` and `toml`, and changes to it.
struct ConfigOptions {
  /// The path of a TOML file.
  std::string file{};
  /// Such as "sonar".
  std::string preset{};
  /// The text itself. Relative paths in it start at the working directory.
  std::string toml{};
  /// As `--set` takes them: "table.key=value" or "search.NAME.key=value".
  std::vector<std::string> overrides{};
  /// Which [[stream]] is meant, if there are several.
  std::string stream{};

  /// What messages call it.
  [[nodiscard]] std::string name() const { return toml.empty() ? file + preset : "<configuration>"; }
};

}  // namespace dechirp
