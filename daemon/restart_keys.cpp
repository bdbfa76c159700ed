#include "daemon/restart_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "config/document.hpp"

namespace dechirp {
namespace {

using config::Node;
using Keys = std::set<std::string>;

Node table_as_written(const Settings& settings, const std::string& name) {
  Node document = config::parse_document(settings.text, "the configuration");
  for (const std::string& assignment : settings.overrides) config::apply_override(document, assignment);
  const Node* table = document.find(name);
  return table != nullptr ? *table : Node{};
}

bool same_value(const Node& one, const Node& other) {
  if (one.type != other.type || one.key != other.key) return false;
  if (one.type == Node::Type::number) return one.number == other.number;
  return one.text == other.text && std::ranges::equal(one.children, other.children, same_value);
}

Keys rewritten_keys(const std::string& table, const Settings& running, const Settings& wanted) {
  const Node before = table_as_written(running, table);
  const Node after = table_as_written(wanted, table);
  Keys keys;
  for (const Node* version : {&before, &after}) {
    for (const Node& value : version->children) {
      const Node* old_value = before.find(value.key);
      const Node* new_value = after.find(value.key);
      if (old_value == nullptr || new_value == nullptr || !same_value(*old_value, *new_value)) keys.insert(value.key);
    }
  }
  return keys;
}

}  // namespace

bool has_same_input(const Settings& running, const Settings& wanted) {
  // [dump] raises the history to suit the searches, and warns if a reload leaves it short.
  InputSettings input = wanted.input;
  input.history_s = running.input.history_s;
  return input == running.input;
}

std::vector<std::string> restart_keys(const Settings& running, const Settings& wanted) {
  std::vector<std::string> changed;
  // The settings show that a table differs, and its text shows where, which needs no list of every key.
  const auto add_table = [&](const std::string& table, const Keys& live = {}) {
    const std::size_t count = changed.size();
    for (const std::string& key : rewritten_keys(table, running, wanted)) {
      if (!live.contains(key)) changed.push_back(fmt::format("{}.{}", table, key));
    }
    // It has come or gone, empty.
    if (changed.size() == count) changed.push_back(fmt::format("[{}]", table));
  };
  const auto add_key = [&](const std::string& table, const std::string& key) {
    if (rewritten_keys(table, running, wanted).contains(key)) changed.push_back(fmt::format("{}.{}", table, key));
  };

  // A [[stream]] starts afresh by itself.
  if (!running.input.listed && !wanted.input.listed && !has_same_input(running, wanted))
    add_table("input", {"history_s"});
  add_key("input", "history_s");
  add_key("dump", "history_s");
  add_key("dump", "folder");

  OutputSettings output = wanted.output;
  output.spectrum_length = running.output.spectrum_length;
  output.spectrum_interval_s = running.output.spectrum_interval_s;
  if (output != running.output) add_table("output", {"spectrum_length", "spectrum_interval_s"});

  ServiceSettings service = wanted.service;
  service.silence_s = running.service.silence_s;
  if (service != running.service) add_table("service", {"silence_s"});

  if (wanted.security != running.security) add_table("security");
  if (wanted.http != running.http) add_table("http");
  return changed;
}

}  // namespace dechirp
