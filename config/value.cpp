#include "config/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

std::string describe(const Node& node) {
  switch (node.type) {
    case Node::Type::table:
      return "a table";
    case Node::Type::list:
      return node.children.empty() ? "an empty list" : "a list";
    case Node::Type::date:
      return "a date or time";
    case Node::Type::text:
      return fmt::format("\"{}\"", shown(node.text));
    default:
      return shown(node.text);
  }
}

}  // namespace

Value::Value(const Node& node, std::string name, std::string key_prefix)
    : node_(&node), name_(std::move(name)), key_prefix_(std::move(key_prefix)) {}

void Value::fail(std::string_view problem, std::string_view remedy) const {
  throw InputError(fmt::format("{}: {} {}.{}{}", node_->origin, name_, problem, remedy.empty() ? "" : "\n", remedy));
}

void Value::reject(std::string_view expected, std::string_view remedy) const {
  fail(fmt::format("is {}, but must be {}", describe(*node_), expected), remedy);
}

bool Value::boolean() const {
  if (!is(Node::Type::boolean)) reject("true or false", "Write it in lower case, without quotes.");
  return node_->boolean;
}

std::string Value::text() const {
  // A shell strips quotes, so `--set compute.device=4090` has to mean text.
  const bool is_bare_word = node_->from_command_line && !is(Node::Type::list) && !is(Node::Type::table);
  if (!is(Node::Type::text) && !is_bare_word) reject("text", "Put it in quotes.");
  return node_->text;
}

double Value::number() const {
  if (!is(Node::Type::number)) reject("a number", "Write it with a decimal point and no quotes or units, as in 2.5e6.");
  if (!std::isfinite(node_->number)) reject("a finite number");
  return node_->number;
}

double Value::positive(double most) const {
  const double value = number();
  if (value <= 0) reject("above 0");
  if (value > most) reject(fmt::format("at most {}", most));
  return value;
}

std::int64_t Value::whole(std::int64_t least, std::int64_t most) const {
  const double value = number();
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most)) {
    reject(fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(value);
}

std::uint32_t Value::count(std::uint32_t least, std::uint32_t most) const {
  return static_cast<std::uint32_t>(whole(least, most));
}

std::size_t Value::choice(const Words& names) const {
  const auto found = std::find(names.begin(), names.end(), node_->text);
  if (found == names.end()) {
    const std::string hint = suggest(node_->text, names);
    reject(fmt::format("one of \"{}\"", fmt::join(names, "\", \"")), hint.starts_with("Did") ? hint : "");
  }
  return found - names.begin();
}

std::vector<Value> Value::items() const {
  if (!is(Node::Type::list)) return {*this};
  std::vector<Value> items;
  items.reserve(node_->children.size());
  for (const Node& item : node_->children) {
    const std::string name = fmt::format("{}[{}]", name_, items.size());
    items.emplace_back(item, name, name + ".");
  }
  return items;
}

std::vector<double> Value::numbers() const {
  std::vector<double> numbers;
  for (const Value& item : items()) numbers.push_back(item.number());
  if (numbers.empty()) reject("a list of at least one number");
  return numbers;
}

void Value::expect_keys(const Words& keys) const {
  if (!is(Node::Type::table)) reject("a table", fmt::format("Its keys are {}.", fmt::join(keys, ", ")));
  for (const Node& entry : node_->children) {
    if (std::find(keys.begin(), keys.end(), entry.key) == keys.end()) {
      child(entry).fail("is an unknown key", suggest(entry.key, keys));
    }
  }
}

std::optional<Value> Value::find(std::string_view key) const {
  const Node* entry = node_->find(key);
  return entry != nullptr ? std::optional(child(*entry)) : std::nullopt;
}

Value Value::require(std::string_view key, std::string_view example) const {
  const Node* entry = node_->find(key);
  if (entry == nullptr) fail(fmt::format("has no {}", key), fmt::format("Add it, such as {} = {}.", key, example));
  return child(*entry);
}

Value Value::child(const Node& node) const {
  const std::string name = key_prefix_ + shown(node.key);
  return {node, name, name + "."};
}

}  // namespace dechirp::config
