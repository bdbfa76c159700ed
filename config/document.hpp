#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dechirp::config {

/// A value of a configuration that remembers where it was written, in the file or on the command line.
struct Node {
  enum class Type : std::uint8_t { table, list, text, number, boolean, date };

  Type type = Type::table;
  /// Empty in a list.
  std::string key{};
  /// "site.toml:14", or the whole `--set` argument.
  std::string origin{};
  bool from_command_line = false;
  /// The text, or how any other single value was spelt.
  std::string text{};
  double number = 0;
  bool boolean = false;
  std::vector<Node> children{};

  [[nodiscard]] const Node* find(std::string_view child_key) const;
};

/// Throws InputError for text that is not TOML, or is beyond the limits.
Node parse_document(std::string_view toml, const std::string& file_name);

/// Applies `table.key=value`, `search.NAME.key=value` or `stream.NAME.key=value`. A value that is not TOML is text.
void apply_override(Node& document, const std::string& assignment);

}  // namespace dechirp::config
