// The input is a key file. A key that is accepted must come from the file, and be one that ZeroMQ takes.
#include <zmq.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "dechirp/error.hpp"
#include "io/zmq/keys.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  dechirp::Certificate certificate;
  try {
    certificate = dechirp::parse_certificate(text);
  } catch (const dechirp::InputError&) {
    return 0;
  }
  for (const std::string& key :
       {certificate.public_key, certificate.secret_key.empty() ? certificate.public_key : certificate.secret_key}) {
    std::array<std::uint8_t, 32> bytes{};
    if (key.size() != 40 || text.find(key) == std::string_view::npos) std::abort();
    if (zmq_z85_decode(bytes.data(), key.c_str()) == nullptr) std::abort();
  }
  return 0;
}
