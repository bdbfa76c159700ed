#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp {

/// What a folder of searches/ defines: its results, its keys, and how to read those.
struct SearchKind : Kind {
  /// Beside the keys of every search.
  config::Words keys;
  /// Reads them from a [[search]] table of a file in `folder`. It sets `settings.trials`, and may add `waveforms`.
  std::shared_ptr<const Search> (*read)(const config::Value& table, const std::filesystem::path& folder,
                                        SearchSettings& settings);
};
using SearchKinds = std::span<const SearchKind* const>;

namespace config {

/// Of any count in a search.
inline constexpr std::uint32_t kMaxCount = 1U << 30;

/// Of a search or a stream.
bool is_name(std::string_view text);
std::string read_name(const Value& value);
/// Each must be the name of one of `searches`.
std::vector<std::string> read_search_names(const Value& list, const std::vector<SearchSettings>& searches);

/// A number, a list, or { min, max, step }.
TrialRange read_trials(const Value& value);

/// A [[search]] table, as messages name it.
Value search_table(const Node& node);
/// Reads one [[search]] table of a file in `folder`.
SearchSettings read_search(const Node& table, const std::filesystem::path& folder, SearchKinds kinds);

}  // namespace config
}  // namespace dechirp
