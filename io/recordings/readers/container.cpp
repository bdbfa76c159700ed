#include "io/recordings/readers/container.hpp"

#include <fmt/core.h>

#include "dechirp/error.hpp"

namespace dechirp {

void refuse_file(std::string_view name, std::string_view why) { throw InputError(fmt::format("{}: {}.", name, why)); }

void require_named_file(const ByteStream& stream, std::string_view format) {
  if (stream.is_named_file()) return;
  refuse_file(stream.name(),
              fmt::format("it is {} file, which cannot be piped or compressed.\nName the plain file", format));
}

std::string printable(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string safe(text.substr(0, kLongest));
  for (char& letter : safe) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = ' ';
  }
  return text.size() > kLongest ? safe + "..." : safe;
}

}  // namespace dechirp
