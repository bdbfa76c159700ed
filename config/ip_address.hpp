#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dechirp {

/// Of either version. One of IPv4 is held as ::ffff:a.b.c.d.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  /// Takes numbers, and "localhost".
  static std::optional<IpAddress> parse(std::string_view text);
  /// From four bytes in the network's order.
  static IpAddress from_v4(const void* address);

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] bool is_multicast() const;
  [[nodiscard]] std::string text() const;
  bool operator==(const IpAddress&) const = default;
};

struct IpNetwork {
  IpAddress address{};
  /// Of the 128.
  std::uint32_t prefix_bits = 128;

  /// Takes "10.0.0.7" and "10.0.0.0/24".
  static std::optional<IpNetwork> parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& other) const;
  bool operator==(const IpNetwork&) const = default;
};

inline constexpr std::string_view kUdpScheme = "udp://";

struct UdpAddress {
  IpAddress host{};
  std::uint16_t port = 0;

  /// Takes "udp://ADDRESS:PORT". A star is any address, or any port.
  static std::optional<UdpAddress> parse(std::string_view endpoint);

  /// Without the scheme.
  [[nodiscard]] std::string text() const;
  bool operator==(const UdpAddress&) const = default;
};

}  // namespace dechirp
