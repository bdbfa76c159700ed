#include "io/zmq/access.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>

#include "config/tables/packets.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

enum class Curve { off, on, impossible };

PortRules make_rules(PortRules rules, Curve curve, const SecuritySettings& security) {
  if (curve == Curve::on) {
    rules.key = security.key;
    rules.clients = security.clients;
  } else if (rules.bind && !is_local_endpoint(rules.endpoint) && !security.allow_unauthenticated) {
    std::string_view remedy = "Listen on 127.0.0.1, or make keys with `dechirp keys` and name them under [security].";
    if (!security.key.empty()) remedy = "Listen on 127.0.0.1, or add this socket to security.sockets.";
    if (curve == Curve::impossible) remedy = "GNU Radio cannot use keys, so listen on 127.0.0.1.";
    throw InputError(fmt::format("{} = \"{}\" lets other machines in without keys.\n{}\n{}", rules.name, rules.endpoint,
                                 remedy, kAcceptRiskHint));
  }
  return rules;
}

std::vector<std::filesystem::path> key_files_at(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::directory_iterator entry(path, error);
  if (error) return {path};
  std::vector<std::filesystem::path> files;
  for (; entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    if (entry->path().extension() == ".key") files.push_back(entry->path());
  }
  return files;
}

void check_key_files(const Settings& settings) {
  using std::filesystem::perms;
  const SecuritySettings& security = settings.security;
  read_secret_certificate(security.key);
  if ((std::filesystem::status(security.key).permissions() & perms::others_read) != perms::none) {
    spdlog::warn("every user of this machine can read the secret key {}; run chmod o-r on it", security.key);
  }
  if (!settings.input.server_key.empty()) read_certificate(settings.input.server_key);
  const auto refuse = [](const std::string& why) { throw InputError("security.clients: " + why); };
  if (read_client_keys(security.clients, refuse).empty() && !security.clients.empty()) {
    spdlog::warn("security.clients holds no *.key file yet, so every client will be refused");
  }
}

}  // namespace

PortRules input_rules(const Settings& settings) {
  const InputSettings& input = settings.input;
  const Curve curve = settings.security.on_input || !input.server_key.empty() ? Curve::on : Curve::off;
  return make_rules(
      {.name = "input.endpoint", .endpoint = input.endpoint, .bind = input.bind, .server_key = input.server_key}, curve,
      settings.security);
}

PortRules output_rules(const Settings& settings) {
  const Curve curve = settings.security.on_output ? Curve::on : Curve::off;
  return make_rules({"output.endpoint", settings.output.endpoint}, curve, settings.security);
}

PortRules vectors_rules(const Settings& settings) {
  return make_rules({"output.vectors_endpoint", settings.output.vectors_endpoint}, Curve::impossible,
                    settings.security);
}

void check_access(const Settings& settings) {
  if (settings.input.packets.framing) {
    check_udp_access(settings.input, settings.security);
  } else {
    input_rules(settings);
  }
  output_rules(settings);
  if (!settings.output.vectors_endpoint.empty()) vectors_rules(settings);
  if (!settings.security.key.empty()) check_key_files(settings);
}

std::set<std::string> read_client_keys(const std::vector<std::string>& paths,
                                       const std::function<void(const std::string&)>& complain) {
  std::set<std::string> keys;
  for (const std::string& path : paths) {
    for (const std::filesystem::path& file : key_files_at(path)) {
      try {
        keys.insert(read_certificate(file).public_key);
      } catch (const InputError& error) {
        complain(error.what());
      }
    }
  }
  return keys;
}

void secure(zmq::socket_t& socket, const PortRules& rules) {
  if (!rules.server_key.empty()) {
    use_client_keys(socket, {rules.key, rules.server_key});
  } else if (!rules.key.empty()) {
    socket.set(zmq::sockopt::curve_server, 1);
    socket.set(zmq::sockopt::curve_secretkey, read_secret_certificate(rules.key).secret_key);
    socket.set(zmq::sockopt::zap_domain, "dechirp");
  }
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
