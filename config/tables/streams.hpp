#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "config/value.hpp"

// A file with [[stream]] tables is read one stream at a time, as if that were its [input].
namespace dechirp::config {

/// Those of its [[stream]] tables, or "input" if it has none.
std::vector<std::string> stream_names(const Node& document);
/// The document with only that [[stream]], as its [input]. Keys of [input] from the command line hold for each stream.
Node with_one_stream(const Node& document, std::size_t stream);

/// The stream's own table.
Value stream_table(const Value& top);
/// Reads `device`, which [compute] and a [[stream]] may have.
void read_device(const Value& table, ComputeSettings& compute);
/// Those of `names` that a [[search]] table runs on.
std::set<std::string> streams_of(const Value& search, const std::vector<std::string>& names);
/// Removes the searches whose `streams` leave out the settings' own, of all those `names`.
void keep_own_searches(const Value& list, const std::vector<std::string>& names, Settings& settings);
/// Gives a [[stream]] its own folder of dumps, and its share of their limits.
void share_dumps(std::size_t streams, Settings& settings);
void check_endpoints_differ(const std::vector<Settings>& streams);

}  // namespace dechirp::config
