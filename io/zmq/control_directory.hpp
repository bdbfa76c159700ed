#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/zmq/control_socket.hpp"

// Where control sockets are by default, and how a client tells which is whose. A service is named after its
// configuration: site.toml gives site.ctl, or site.2.ctl if that is taken. The folder is $DECHIRP_RUNTIME_DIR, which
// the systemd units set, or else /tmp/dechirp-UID.
namespace dechirp {

/// How a service was started.
struct ServiceCard {
  std::filesystem::path config;
  std::vector<std::string> overrides;
};

/// Listens at `path`, or if that is empty at the default. Throws runtime_error if `path` is taken, and InputError if it
/// or the default folder cannot be used.
std::unique_ptr<ControlListener> claim_control_socket(const std::filesystem::path& path, const ServiceCard& card);

struct RunningService {
  std::string name;
  std::filesystem::path socket;
  /// Whether this user may connect. If not, the card may be empty.
  bool permitted = true;
  ServiceCard card{};
};

/// Those at default paths: this user's and the units', or only those in $DECHIRP_RUNTIME_DIR if it is set.
std::vector<RunningService> list_running_services();

}  // namespace dechirp
