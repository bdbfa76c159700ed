#pragma once

#include <filesystem>
#include <vector>

#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::config {

/// Expands a `replicas` list. Paths written in the file are relative to `folder`.
std::vector<ReplicaSource> read_replicas(const Value& list, const std::filesystem::path& folder);

}  // namespace dechirp::config
