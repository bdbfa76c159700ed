#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// CURVE keys, kept in ZeroMQ's certificate files: NAME.key holds the public key, and NAME.key_secret holds both.
namespace dechirp {

/// The paths of a client's key files. With both empty it talks in the clear.
struct ClientKeys {
  /// Its own NAME.key_secret.
  std::string key_file{};
  /// The service's NAME.key.
  std::string server_key_file{};
};

/// Each key is 40 characters of Z85. A public certificate has no secret key.
struct Certificate {
  std::string public_key;
  std::string secret_key{};
};

/// These throw InputError, whose text never quotes the file, since it may hold a secret.
Certificate parse_certificate(std::string_view text);
Certificate read_certificate(const std::filesystem::path& file);
/// Refuses a public certificate.
Certificate read_secret_certificate(const std::filesystem::path& file);

Certificate make_certificate();
/// Writes `stem`.key, and `stem`.key_secret for its owner alone: both or neither, and never over another file.
void write_certificates(const std::string& stem, const Certificate& certificate);

}  // namespace dechirp
