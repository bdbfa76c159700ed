#pragma once

#include <string>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "net/keys.hpp"

// Who may talk to whom.
namespace dechirp {

/// Throws InputError if a key file is unusable, or if a ZeroMQ socket would let other machines in without keys.
void check_access(const Settings& settings);

/// Call before the socket binds or connects. Does nothing without keys, and throws InputError for only one of the two.
void use_client_keys(zmq::socket_t& socket, const ClientKeys& keys);

}  // namespace dechirp
