#pragma once

#include <filesystem>

#include "config/document.hpp"
#include "config/settings.hpp"

namespace dechirp::config {

/// Reads one [[search]] table of a file in `folder`.
SearchSettings read_search(const Node& table, const std::filesystem::path& folder);

}  // namespace dechirp::config
