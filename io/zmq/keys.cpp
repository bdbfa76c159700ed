#include "io/zmq/keys.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <system_error>

#include "config/hints.hpp"
#include "dechirp/error.hpp"
#include "signal/descriptor.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kKeyLetters = 40;
constexpr std::size_t kMaxCertificateBytes = 64 << 10;
using KeyText = std::array<char, kKeyLetters + 1>;

std::string checked_key(std::string_view name, std::string_view value) {
  // Z85 has neither spaces nor quotes.
  constexpr std::string_view kAround = " \t\r\"'";
  value.remove_prefix(std::min(value.find_first_not_of(kAround), value.size()));
  std::string key(value.substr(0, value.find_first_of(kAround)));
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  std::array<std::uint8_t, 32> bytes{};
  if (key.size() != kKeyLetters || !std::ranges::all_of(key, is_visible) ||
      zmq_z85_decode(bytes.data(), key.c_str()) == nullptr) {
    throw InputError(fmt::format("its {} is not {} characters of Z85", name, kKeyLetters));
  }
  return key;
}

std::string public_key_of(const std::string& secret_key) {
  KeyText key{};
  if (zmq_curve_public(key.data(), secret_key.c_str()) != 0) throw InputError("this libzmq was built without CURVE");
  return key.data();
}

void create_key_file(const std::string& path, mode_t mode, const std::string& text) {
  const OwnedDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) {
    const int error = errno;
    throw InputError(fmt::format("cannot create {}: {}.\n{}", path, std::generic_category().message(error),
                                 error == EEXIST ? "Keys are never overwritten: choose another name, or remove it."
                                                 : "Choose a folder that exists and that this user can write to."));
  }
  errno = ENOSPC;
  if (write(file.get(), text.data(), text.size()) != std::ssize(text) || fsync(file.get()) != 0) {
    const int error = errno;
    unlink(path.c_str());
    throw std::system_error(error, std::generic_category(), "cannot write " + path);
  }
}

}  // namespace

Certificate parse_certificate(std::string_view text) {
  Certificate certificate;
  for (const std::string_view line : config::split(text, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view name = config::trimmed(line.substr(0, equals));
    if (name == "public-key") certificate.public_key = checked_key(name, line.substr(equals + 1));
    if (name == "secret-key") certificate.secret_key = checked_key(name, line.substr(equals + 1));
  }
  if (certificate.public_key.empty()) throw InputError("it has no public-key line");
  if (!certificate.secret_key.empty() && public_key_of(certificate.secret_key) != certificate.public_key) {
    throw InputError("its public-key does not belong to its secret-key");
  }
  return certificate;
}

Certificate read_certificate(const std::filesystem::path& file) {
  try {
    std::string text(kMaxCertificateBytes + 1, '\0');
    std::ifstream stream(file, std::ios::binary);
    if (stream.read(text.data(), std::ssize(text))) throw InputError("it is too large for a key file");
    if (!stream.eof()) throw InputError(std::generic_category().message(errno));
    text.resize(stream.gcount());
    return parse_certificate(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read the key {}: {}.\nGive a file that `dechirp keys NAME` made.",
                                 file.string(), error.what()));
  }
}

Certificate read_secret_certificate(const std::filesystem::path& file) {
  Certificate certificate = read_certificate(file);
  if (certificate.secret_key.empty()) {
    throw InputError(
        fmt::format("{} holds only a public key.\nGive the file that ends in .key_secret.", file.string()));
  }
  return certificate;
}

Certificate make_certificate() {
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) {
    throw std::runtime_error("cannot make keys: this libzmq was built without CURVE.");
  }
  return {public_key.data(), secret_key.data()};
}

void write_certificates(const std::string& stem, const Certificate& certificate) {
  const std::string body = fmt::format("\nmetadata\ncurve\n    public-key = \"{}\"\n", certificate.public_key);
  const std::string secret_path = stem + ".key_secret";
  create_key_file(secret_path, 0600,
                  fmt::format("# A secret ZeroMQ CURVE key. Keep it to yourself.\n{}    secret-key = \"{}\"\n", body,
                              certificate.secret_key));
  try {
    create_key_file(stem + ".key", 0644, "# A public ZeroMQ CURVE key. Give it to the other side.\n" + body);
  } catch (...) {
    unlink(secret_path.c_str());
    throw;
  }
}

}  // namespace dechirp
