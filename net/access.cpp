#include "net/access.hpp"

#include <fmt/core.h>

#include "signal/error.hpp"

namespace dechirp {
namespace {

void check_listener(std::string_view key, const std::string& endpoint, const SecuritySettings& security) {
  if (is_local_endpoint(endpoint) || security.allow_unauthenticated) return;
  throw InputError(fmt::format("{} = \"{}\" lets other machines in without keys.\n{}", key, endpoint, kAcceptRiskHint));
}

}  // namespace

void check_access(const Settings& settings) {
  if (settings.input.bind) check_listener("input.endpoint", settings.input.endpoint, settings.security);
  check_listener("output.endpoint", settings.output.endpoint, settings.security);
}

void use_client_keys(zmq::socket_t& socket, const ClientKeys& keys) {
  if (keys.key_file.empty() && keys.server_key_file.empty()) return;
  if (keys.key_file.empty() || keys.server_key_file.empty()) {
    throw InputError(
        "--key and --server-key go together.\nGive this client's NAME.key_secret and the service's NAME.key.");
  }
  const Certificate own = read_secret_certificate(keys.key_file);
  socket.set(zmq::sockopt::curve_serverkey, read_certificate(keys.server_key_file).public_key);
  socket.set(zmq::sockopt::curve_publickey, own.public_key);
  socket.set(zmq::sockopt::curve_secretkey, own.secret_key);
}

}  // namespace dechirp
