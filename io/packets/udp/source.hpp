#pragma once

#include "io/live_source.hpp"

namespace dechirp::packets {

/// Of the socket's buffer and of the ring behind it, each: a tenth of a second of the stream, within limits.
std::size_t receive_buffer_bytes(const Stream& stream);

/// Listens for the packets that `input` describes. Throws InputError.
std::unique_ptr<LiveSource> open_udp_source(const InputSettings& input);

}  // namespace dechirp::packets
