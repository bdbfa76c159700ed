#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "signal/stream.hpp"

namespace dechirp {

/// Nothing if the bytes, which are whole samples, suit the stream's format. Otherwise SigMF's name for the type that
/// suits them best, which need not be a wire format and is empty if none does.
///
/// The best reading is the one that would compress the bytes most: a receiver's values are small beside their type's
/// range, or predictable, and misread ones are neither.
std::optional<std::string> likelier_format(const Stream& stream, std::span<const std::byte> bytes);

}  // namespace dechirp
