#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMaxHostLength = 253;
constexpr std::uint32_t kMaxLivePages = 256;
constexpr std::uint32_t kMaxPageMemoryMb = 16'000;

template <class Address>
std::optional<Address> parse_ip_address(int family, const std::string& host) {
  Address address{};
  return inet_pton(family, host.c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

Authority read_http_listen(const config::Value& value, bool allow_remote) {
  std::optional<Authority> listen = Authority::parse(value.text());
  if (listen && listen->host == "localhost") listen->host = "127.0.0.1";
  if (!listen || !listen->is_address() || !listen->port) {
    value.reject(R"("ADDRESS:PORT")", R"(Examples are "127.0.0.1:5552" and "[::1]:5552".)");
  }
  if (!listen->is_loopback() && !allow_remote) {
    value.fail("is beyond loopback, where anyone who can reach it could read every result",
               "Listen on 127.0.0.1 behind an SSH tunnel or a reverse proxy, or accept the risk with "
               "http.allow_unauthenticated = true.");
  }
  return *listen;
}

std::string read_allowed_host(const config::Value& value) {
  const std::optional<Authority> name = Authority::parse(value.text());
  if (!name || name->port) {
    value.reject("a host name", R"(Leave out the scheme, the port and any wildcard, as in "radio.example.org".)");
  }
  return name->host;
}

}  // namespace

std::optional<Authority> Authority::parse(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const std::size_t end = text.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string_view::npos) return std::nullopt;

  Authority authority{std::string(bracketed ? text.substr(1, end - 1) : text.substr(0, end))};
  std::string& host = authority.host;
  for (char& letter : host) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const char* letters = bracketed ? "0123456789abcdef:." : "0123456789abcdefghijklmnopqrstuvwxyz.-_";
  if (host.empty() || host.size() > kMaxHostLength || host.find_first_not_of(letters) != std::string::npos ||
      (bracketed && !parse_ip_address<in6_addr>(AF_INET6, host))) {
    return std::nullopt;
  }

  text.remove_prefix(host.size() + (bracketed ? 2 : 0));
  if (text.empty()) return authority;
  const char* last = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + 1, last, authority.port.emplace());
  if (text.front() != ':' || error != std::errc() || stop != last) return std::nullopt;
  return authority;
}

std::string Authority::text() const {
  const std::string name = host.find(':') == std::string::npos ? host : '[' + host + ']';
  return port ? name + ':' + std::to_string(*port) : name;
}

bool Authority::is_address() const {
  return parse_ip_address<in_addr>(AF_INET, host) || parse_ip_address<in6_addr>(AF_INET6, host);
}

bool Authority::is_loopback() const {
  // To ZeroMQ "lo" is an interface, but in a URL it is any host of that name.
  return host != "lo" && dechirp::is_loopback(host);
}

void config::read_http(const Value& top, const std::string& /*folder*/, Settings& settings) {
  const std::optional<Value> table = top.find("http");
  if (!table) return;
  table->expect_keys({"listen", "allow_unauthenticated", "allowed_hosts", "max_clients", "memory_mb"});
  HttpSettings& http = settings.http.emplace();
  bool allow_remote = false;
  if (const auto value = table->find("allow_unauthenticated")) allow_remote = value->boolean();
  if (const auto value = table->find("listen")) http.listen = read_http_listen(*value, allow_remote);
  if (const auto value = table->find("max_clients")) http.max_clients = value->count(1, kMaxLivePages);
  if (const auto value = table->find("memory_mb")) http.memory_mb = value->count(0, kMaxPageMemoryMb);
  if (const auto list = table->find("allowed_hosts")) {
    for (const Value& item : list->items()) http.allowed_hosts.push_back(read_allowed_host(item));
  }
}

}  // namespace dechirp
