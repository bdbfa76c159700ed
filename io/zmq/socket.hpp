#pragma once

#include <chrono>
#include <string>
#include <vector>
#include <zmq.hpp>

namespace dechirp {

/// Closing waits up to `linger` for unsent messages. ZeroMQ's own default is to wait for ever. A tcp peer that
/// has vanished is given up after 30 s.
zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, std::chrono::milliseconds linger = {});

/// The file that binding `endpoint` makes; empty if it makes none.
std::string ipc_path(const std::string& endpoint);

/// Binds or connects. Throws InputError for an endpoint that is wrong, and runtime_error for one that is taken.
void attach(zmq::socket_t& socket, const std::string& endpoint, bool bind);
/// Throws what `attach` does for the errno `error`.
[[noreturn]] void fail_to_attach(const std::string& endpoint, bool bind, int error);

/// Whether a message waits. The socket's descriptor signals only changes, and any call on the socket can use up that
/// signal, so ask this last before waiting on the descriptor.
bool has_message(zmq::socket_t& socket);

/// Replaces `parts` with the next message's first `most` parts. Returns false if there was none in time.
bool receive_parts(zmq::socket_t& socket, std::vector<zmq::message_t>& parts, std::size_t most, zmq::recv_flags flags);

}  // namespace dechirp
