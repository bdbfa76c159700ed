#include "library/shards/shard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "config/hints.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

bool parse_count(std::string_view text, std::uint32_t& count) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

Shard parse_shard(std::string_view share, std::string_view by) {
  Shard shard;
  const std::size_t slash = share.find('/');
  if (slash == std::string_view::npos || !parse_count(share.substr(0, slash), shard.index) ||
      !parse_count(share.substr(slash + 1), shard.count) || shard.index >= shard.count || shard.count > kMaxShards) {
    throw InputError(
        fmt::format("--shard is \"{}\", but must be K/N, with N from 1 to {} and K from 0 to N - 1.\nThe "
                    "first of eight is 0/8.",
                    config::shown(share), kMaxShards));
  }
  // In the order of Shard::By.
  const config::Words ways{"auto", "time", "trial"};
  const auto way = std::ranges::find(ways, by);
  if (way == ways.end())
    throw InputError(
        fmt::format("a search cannot be cut by \"{}\".\n{}", config::shown(by), config::suggest(by, ways)));
  shard.by = static_cast<Shard::By>(way - ways.begin());
  return shard;
}

}  // namespace dechirp
