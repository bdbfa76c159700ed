#pragma once

#include "io/zmq/keys.hpp"
#include "program/program.hpp"

namespace dechirp {

/// Adds `--key` and `--server-key`.
inline void add_key_options(Command& command, ClientKeys& keys) {
  command.option("--key", keys.key_file, "This client's NAME.key_secret, for a service with [security]");
  command.option("--server-key", keys.server_key_file, "The service's public NAME.key");
}

}  // namespace dechirp
