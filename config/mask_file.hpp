#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "signal/stream.hpp"

namespace dechirp::config {

class Value;

/// The channels that `text` lists, each once and in order, of `count` that there are. It takes 7, 10-20, 10..20, 10:20
/// and 10:20:2, with both ends included, and comments after #. Throws InputError with `name` and the line.
std::vector<std::uint32_t> parse_channel_list(std::string_view text, std::string_view name, std::uint32_t count);

/// The same, from the file that `value` names. A relative path starts at `folder`.
std::vector<std::uint32_t> read_mask_file(const Value& value, const std::filesystem::path& folder,
                                          const Stream& stream);

}  // namespace dechirp::config
