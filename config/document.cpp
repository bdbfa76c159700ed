#include "config/document.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "config/hints.hpp"
#include "signal/error.hpp"

namespace dechirp::config {
namespace {

struct Source {
  std::string name;
  bool is_command_line = false;
};

Node convert(const toml::node& value, std::string_view key, const Source& source) {
  Node node{.key = std::string(key), .origin = source.name, .from_command_line = source.is_command_line};
  if (!source.is_command_line) node.origin += fmt::format(":{}", value.source().begin.line);
  if (const auto* table = value.as_table()) {
    for (const auto& [name, child] : *table) node.children.push_back(convert(child, name.str(), source));
  } else if (const auto* list = value.as_array()) {
    node.type = Node::Type::list;
    for (const toml::node& child : *list) node.children.push_back(convert(child, "", source));
  } else if (const auto* text = value.as_string()) {
    node.type = Node::Type::text;
    node.text = text->get();
  } else if (const auto* boolean = value.as_boolean()) {
    node.type = Node::Type::boolean;
    node.boolean = boolean->get();
    node.text = node.boolean ? "true" : "false";
  } else if (value.is_number()) {
    node.type = Node::Type::number;
    node.number =
        value.is_integer() ? static_cast<double>(value.as_integer()->get()) : value.as_floating_point()->get();
    node.text = fmt::format("{}", node.number);
  } else {
    node.type = Node::Type::date;
  }
  return node;
}

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) text.remove_prefix(text.find('\n') + 1);
  return trimmed(text.substr(0, std::min<std::size_t>(text.find('\n'), 200)));
}

std::string syntax_remedy(std::string_view line) {
  if (has_decimal_comma(line) && line.find('[') == std::string_view::npos) return std::string(kDecimalCommaHint);
  if (line.find("\u00a0") != std::string_view::npos) return "Retype the line: it has a non-breaking space.";
  if (line.find('\r') != std::string_view::npos) return "Save the file with LF or CRLF line ends.";
  if (line.find('=') == std::string_view::npos) return "Each line is `key = value`, `[table]` or `[[search]]`.";
  return "Text goes in straight quotes, true and false in lower case, numbers without units, and each key only once.";
}

Node parse_value(std::string_view text, const Source& source) {
  try {
    const toml::table parsed = toml::parse(fmt::format("value = {}", text));
    Node node = convert(*parsed.get("value"), "", source);
    if (node.type != Node::Type::text) node.text = text;
    return node;
  } catch (const toml::parse_error& error) {
    if (text.starts_with('[') || text.starts_with('{')) {
      throw InputError(
          fmt::format("{}: {}.\nWrite lists and tables as in TOML, such as [1, 2], [\"text\"] or "
                      "{{ min = 1, max = 2 }}, inside single quotes for the shell.",
                      source.name, error.description()));
    }
    return {.type = Node::Type::text, .origin = source.name, .from_command_line = true, .text = std::string(text)};
  }
}

/// Adds an empty table if the key is new.
Node& child_of(Node& table, std::string_view key, const Source& source) {
  const auto found =
      std::find_if(table.children.begin(), table.children.end(), [&](const Node& child) { return child.key == key; });
  if (found != table.children.end()) return *found;
  return table.children.emplace_back(Node{.key = std::string(key), .origin = source.name, .from_command_line = true});
}

/// Finds the search whose name starts `path`, and removes the name. Names may hold dots, so the longest wins.
Node& take_search(Node& searches, std::string_view& path, const Source& source) {
  Node* best = nullptr;
  std::size_t best_length = 0;
  Words names;
  for (Node& search : searches.children) {
    const Node* name = search.find("name");
    if (name == nullptr) continue;
    names.emplace_back(name->text);
    if (path.starts_with(name->text + ".") && name->text.size() >= best_length) {
      best = &search;
      best_length = name->text.size() + 1;
    }
  }
  if (best == nullptr) {
    const std::string_view name = path.substr(0, path.find('.'));
    throw InputError(fmt::format("{}: expected search.NAME.key=value, with the name of a [[search]] in the file.\n{}",
                                 source.name, names.empty() ? "The file has none." : suggest(name, names)));
  }
  path.remove_prefix(best_length);
  return *best;
}

/// A search's two ways to set its threshold exclude each other, so the command line's replaces the file's.
void remove_rival(Node& search, std::string_view key) {
  if (key != "threshold_db" && key != "false_alarms_per_hour") return;
  const std::string_view rival = key == "threshold_db" ? "false_alarms_per_hour" : "threshold_db";
  std::erase_if(search.children, [&](const Node& child) { return child.key == rival && !child.from_command_line; });
}

}  // namespace

const Node* Node::find(std::string_view child_key) const {
  for (const Node& child : children) {
    if (child.key == child_key) return &child;
  }
  return nullptr;
}

Node parse_document(std::string_view toml, const std::string& file_name) {
  if (toml.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{}: this is UTF-16 or not text at all.\nSave it as UTF-8.", file_name));
  }
  try {
    Node document = convert(toml::parse(toml), "", {file_name});
    document.origin = file_name;
    return document;
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    const std::string_view line = line_of(toml, number);
    const bool is_encoding = error.description().find("utf-8") != std::string_view::npos;
    throw InputError(fmt::format("{}:{}: {}\n    {}\n{}", file_name, number, error.description(), line,
                                 is_encoding ? "Save the file as UTF-8." : syntax_remedy(line)));
  }
}

void apply_override(Node& document, const std::string& assignment) {
  const Source source{"--set " + assignment, true};
  const std::size_t equals = assignment.find('=');
  std::string_view path = trimmed(std::string_view(assignment).substr(0, equals));
  if (equals == std::string::npos || path.find('.') == std::string_view::npos) {
    throw InputError(fmt::format("{}: expected table.key=value or search.NAME.key=value.", source.name));
  }

  Node* node = &document;
  if (path.starts_with("search.")) {
    path.remove_prefix(path.find('.') + 1);
    node = &take_search(child_of(document, "search", source), path, source);
    remove_rival(*node, path);
  }
  for (const std::string_view key : split(path, '.')) {
    if (node->type != Node::Type::table) {
      throw InputError(fmt::format("{}: {} is not a table, so it has no key \"{}\".\nSet {} as a whole.", source.name,
                                   node->key, key, node->key));
    }
    node = &child_of(*node, key, source);
  }
  Node value = parse_value(trimmed(std::string_view(assignment).substr(equals + 1)), source);
  value.key = node->key;
  *node = std::move(value);
}

}  // namespace dechirp::config
