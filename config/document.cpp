#include "config/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/hints.hpp"
#include "config/limits.hpp"
#include "config/threshold_keys.hpp"
#include "config/toml_text.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

/// Adds an empty table if the key is new.
Node& child_of(Node& table, std::string_view key, const std::string& source) {
  const auto found =
      std::find_if(table.children.begin(), table.children.end(), [&](const Node& child) { return child.key == key; });
  if (found != table.children.end()) return *found;
  return table.children.emplace_back(Node{.key = std::string(key), .origin = source, .from_command_line = true});
}

/// Finds the search or stream whose name starts `path`, and removes the name. Names may hold dots, so the longest wins.
Node& take_named(Node& list, std::string_view& path, const std::string& source) {
  Node* best = nullptr;
  std::size_t best_length = 0;
  Words names;
  for (Node& table : list.children) {
    const Node* name = table.find("name");
    if (name == nullptr) continue;
    names.emplace_back(name->text);
    if (path.starts_with(name->text + ".") && name->text.size() >= best_length) {
      best = &table;
      best_length = name->text.size() + 1;
    }
  }
  if (best == nullptr) {
    const std::string_view name = path.substr(0, path.find('.'));
    throw InputError(fmt::format("{0}: expected {1}.NAME.key=value, with the name of a [[{1}]] in the file.\n{2}",
                                 source, list.key, names.empty() ? "The file has none." : suggest(name, names)));
  }
  path.remove_prefix(best_length);
  return *best;
}

/// A search's ways to set its threshold exclude each other, so the command line's replaces the file's.
void remove_rival(Node& search, std::string_view key) {
  const auto is_threshold = [](std::string_view name) { return std::ranges::count(kThresholdKeys, name) > 0; };
  if (!is_threshold(key)) return;
  std::erase_if(search.children,
                [&](const Node& child) { return is_threshold(child.key) && !child.from_command_line; });
}

}  // namespace

const Node* Node::find(std::string_view child_key) const {
  for (const Node& child : children) {
    if (child.key == child_key) return &child;
  }
  return nullptr;
}

void apply_override(Node& document, const std::string& assignment) {
  const std::string source = "--set " + shown(assignment);
  const std::size_t equals = assignment.find('=');
  std::string_view path = trimmed(std::string_view(assignment).substr(0, equals));
  if (equals == std::string::npos || path.find('.') == std::string_view::npos) {
    throw InputError(fmt::format("{}: expected table.key=value or search.NAME.key=value.", source));
  }

  Node* node = &document;
  if (const std::string_view list = path.substr(0, path.find('.')); list == "search" || list == "stream") {
    path.remove_prefix(list.size() + 1);
    node = &take_named(child_of(document, list, source), path, source);
    remove_rival(*node, path);
  }
  const Words keys = split(path, '.');
  if (keys.size() > kMaxNesting) {
    throw InputError(fmt::format("{}: tables are nested more than {} deep.", source, kMaxNesting));
  }
  for (const std::string_view key : keys) {
    if (node->type != Node::Type::table) {
      throw InputError(fmt::format("{}: {} is not a table, so it has no key \"{}\".\nSet {} as a whole.", source,
                                   node->key, key, node->key));
    }
    node = &child_of(*node, key, source);
  }
  Node value = parse_argument(trimmed(std::string_view(assignment).substr(equals + 1)), source);
  value.key = node->key;
  *node = std::move(value);
}

}  // namespace dechirp::config
