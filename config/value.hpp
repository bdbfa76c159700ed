#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.hpp"
#include "config/hints.hpp"

namespace dechirp::config {

/// Reads a node as the type that its key needs. Every failure is an InputError with the place, the cause and a remedy.
class Value {
 public:
  /// Messages call it `name`, such as `input.format`. Its keys' names start with `key_prefix`.
  Value(const Node& node, std::string name, std::string key_prefix);

  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] bool is(Node::Type type) const { return node_->type == type; }
  /// `problem` continues a sentence that starts with the value's name.
  [[noreturn]] void fail(std::string_view problem, std::string_view remedy) const;
  /// Fails with "NAME is VALUE, but must be `expected`".
  [[noreturn]] void reject(std::string_view expected, std::string_view remedy = {}) const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  /// Finite.
  [[nodiscard]] double number() const;
  /// Above 0.
  [[nodiscard]] double positive(double most = std::numeric_limits<double>::max()) const;
  [[nodiscard]] std::int64_t whole(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] std::uint32_t count(std::uint32_t least, std::uint32_t most) const;
  /// The position of its text among `names`.
  [[nodiscard]] std::size_t choice(const Words& names) const;

  /// A list's items. Any other value stands for a list of one.
  [[nodiscard]] std::vector<Value> items() const;
  /// At least one.
  [[nodiscard]] std::vector<double> numbers() const;

  /// Checks that this is a table with no other keys. Do so first, so that a misspelt key is not reported as missing.
  void expect_keys(const Words& keys) const;
  [[nodiscard]] std::optional<Value> find(std::string_view key) const;
  /// `example` is a value to suggest if the key is missing.
  [[nodiscard]] Value require(std::string_view key, std::string_view example) const;

 private:
  [[nodiscard]] Value child(const Node& node) const;

  const Node* node_;
  std::string name_;
  std::string key_prefix_;
};

}  // namespace dechirp::config
