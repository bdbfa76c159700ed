#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "config/settings.hpp"
#include "io/zmq/bytes.hpp"
#include "signal/block.hpp"

// Native framing: [samples], or [JSON header][samples].
namespace dechirp {

/// In the cause of a rejection, this leads the lines of [input] that would match, with "; " between them.
inline constexpr std::string_view kLinesToMatch = "; to take this stream, [input] must say: ";

inline constexpr std::size_t kMaxHeaderBytes = 64 << 10;
inline constexpr int kMaxHeaderDepth = 16;

/// Lets through a rate that was rounded to a float32 on its way.
bool is_input_rate(double rate_hz, const InputSettings& input);

/// The block views the last part. Throws InputError for a message that is malformed or contradicts `input`.
Block decode_native(std::span<const Bytes> parts, const InputSettings& input);

/// A header with all that `block` knows, and the format, rate and channels of `input` for the receiver to check.
std::string encode_native_header(const Block& block, const Stream& input);

}  // namespace dechirp
