#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "config/tables/http.hpp"

// The parser behind the Host and Origin checks, and behind http.listen.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using dechirp::Authority;
  const std::optional<Authority> authority = Authority::parse({reinterpret_cast<const char*>(data), size});
  if (!authority) return 0;
  const std::string& host = authority->host;
  const bool is_plain = std::ranges::none_of(host, [](char letter) {
    return letter <= ' ' || letter > 'z' || std::string_view("/\\@#?%[]").find(letter) != std::string_view::npos;
  });
  const bool is_loopback_name = authority->is_loopback() && !authority->is_address();
  const std::optional<Authority> again = Authority::parse(authority->text());
  if (host.empty() || !is_plain || (is_loopback_name && host != "localhost") || again != authority) std::abort();
  return 0;
}
