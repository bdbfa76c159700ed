#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace dechirp::http {

/// The values in the query of a URL, such as `?first=10&path=0,1.5`. Every failure is an InputError.
class Query {
 public:
  /// The target must outlive it.
  explicit Query(std::string_view target) : target_(target) {}

  /// As it is written, and empty if the key is absent.
  [[nodiscard]] std::string_view text(std::string_view key) const { return find(key).value_or(""); }
  /// A key without a `fallback` is required.
  [[nodiscard]] double number(std::string_view key, std::optional<double> fallback = {}) const;
  [[nodiscard]] std::int64_t whole(std::string_view key, std::int64_t least, std::int64_t most,
                                   std::optional<double> fallback = {}) const;
  /// None if the key is absent.
  [[nodiscard]] std::vector<double> numbers(std::string_view key) const;

 private:
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const;

  std::string_view target_;
};

}  // namespace dechirp::http
