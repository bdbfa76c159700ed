#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dechirp {

/// The HOST or HOST:PORT of a URL.
struct Authority {
  /// In lower case. An IPv6 address is without its brackets.
  std::string host;
  std::optional<std::uint16_t> port{};

  static std::optional<Authority> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  /// Whether the host is an IPv4 or IPv6 address, as opposed to a name.
  [[nodiscard]] bool is_address() const;
  [[nodiscard]] bool is_loopback() const;

  bool operator==(const Authority&) const = default;
};

struct HttpSettings {
  /// An address and a port, where 0 means any that is free.
  Authority listen{"127.0.0.1", 5552};
  /// Names by which it may be asked for, besides localhost. In lower case.
  std::vector<std::string> allowed_hosts{};
  /// Live pages. Other requests do not count.
  std::uint32_t max_clients = 16;
  /// For the samples from which the page gets its detail.
  std::uint32_t memory_mb = 256;

  bool operator==(const HttpSettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// Reads [http], if `top` has it. Relative paths start at `folder`.
void read_http(const Value& top, const std::string& folder, Settings& settings);
}  // namespace config

}  // namespace dechirp
