#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "io/zmq/keys.hpp"

// Who may talk to whom.
namespace dechirp {

/// Where one of the service's sockets is, and whom it admits. Keys are given by their paths.
struct PortRules {
  /// The configuration's key for the endpoint.
  std::string name;
  std::string endpoint;
  bool bind = true;
  /// The service's secret key; empty for a socket in the clear.
  std::string key{};
  /// With this the socket is the CURVE client of that server, and else the CURVE server of `clients`.
  std::string server_key{};
  std::vector<std::string> clients{};
};

/// These throw InputError for a socket that would let other machines in without keys.
PortRules input_rules(const Settings& settings);
PortRules output_rules(const Settings& settings);
PortRules vectors_rules(const Settings& settings);
/// Checks all three, and that every key file can be used.
void check_access(const Settings& settings);

/// The public keys in these files, and in the *.key files of these folders. `complain` hears of each that is unusable.
std::set<std::string> read_client_keys(const std::vector<std::string>& paths,
                                       const std::function<void(const std::string&)>& complain);

/// Call these before the socket binds or connects. They do nothing without keys.
void secure(zmq::socket_t& socket, const PortRules& rules);
void use_client_keys(zmq::socket_t& socket, const ClientKeys& keys);

}  // namespace dechirp
