#include "config/ip_address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace dechirp {
namespace {

constexpr std::size_t kV4At = 12;

std::optional<std::uint32_t> digits_up_to(std::string_view text, std::uint32_t most) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number > most) return std::nullopt;
  return number;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string number(text == "localhost" ? "127.0.0.1" : text);
  if (in_addr v4{}; inet_pton(AF_INET, number.c_str(), &v4) == 1) return from_v4(&v4);
  if (IpAddress v6; inet_pton(AF_INET6, number.c_str(), v6.bytes.data()) == 1) return v6;
  return std::nullopt;
}

IpAddress IpAddress::from_v4(const void* address) {
  IpAddress mapped{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
  std::memcpy(&mapped.bytes[kV4At], address, sizeof(in_addr));
  return mapped;
}

bool IpAddress::is_v4() const { return *this == from_v4(&bytes[kV4At]); }

bool IpAddress::is_multicast() const { return is_v4() ? bytes[kV4At] >> 4U == 0xe : bytes[0] == 0xff; }

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kV4At : 0], letters.data(), letters.size());
}

std::optional<IpNetwork> IpNetwork::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return IpNetwork{*address};
  const std::uint32_t implied = text.find(':') == std::string_view::npos ? 8 * kV4At : 0;
  const std::optional<std::uint32_t> bits = digits_up_to(text.substr(slash + 1), 128 - implied);
  if (!bits) return std::nullopt;
  return IpNetwork{*address, implied + *bits};
}

bool IpNetwork::contains(const IpAddress& other) const {
  const std::size_t whole = prefix_bits / 8;
  if (!std::equal(address.bytes.begin(), address.bytes.begin() + whole, other.bytes.begin())) return false;
  return prefix_bits % 8 == 0 || (address.bytes[whole] ^ other.bytes[whole]) >> (8 - prefix_bits % 8) == 0;
}

std::optional<UdpAddress> UdpAddress::parse(std::string_view endpoint) {
  if (!endpoint.starts_with(kUdpScheme)) return std::nullopt;
  endpoint.remove_prefix(kUdpScheme.size());
  const std::size_t colon = endpoint.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = endpoint.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view port = endpoint.substr(colon + 1);
  const std::optional<IpAddress> address = IpAddress::parse(host == "*" ? "0.0.0.0" : host);
  const std::optional<std::uint32_t> number = digits_up_to(port == "*" ? "0" : port, 65535);
  if (!address || !number) return std::nullopt;
  return UdpAddress{*address, static_cast<std::uint16_t>(*number)};
}

std::string UdpAddress::text() const {
  return host.is_v4() ? fmt::format("{}:{}", host.text(), port) : fmt::format("[{}]:{}", host.text(), port);
}

}  // namespace dechirp
