#include "library/shards/merge.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "dechirp/error.hpp"
#include "library/shards/division.hpp"
#include "library/shards/replay.hpp"

namespace dechirp {
namespace {

void check_alike(const Part& first, const Part& part) {
  const auto require = [&](bool is_same, std::string_view what) {
    if (is_same) return;
    throw InputError(fmt::format("{} and {} are shards of different searches: {}.\nMerge the shards of one at a time.",
                                 first.path, part.path, what));
  };
  const PartHeading& a = first.heading;
  const PartHeading& b = part.heading;
  require(a.settings_fingerprint == b.settings_fingerprint,
          a.order.config.stream == b.order.config.stream ? "their configurations differ" : "their streams differ");
  require(a.recording_fingerprint == b.recording_fingerprint, "their recordings differ");
  require(a.order.shard.count == b.order.shard.count,
          fmt::format("one is of {}, and one of {}", a.order.shard.count, b.order.shard.count));
  require(a.by_trial == b.by_trial, "one is cut by time, and one by trial");
}

void check_none_missing(const std::vector<Part>& parts) {
  constexpr std::size_t kMostNamed = 20;
  const std::uint32_t count = parts.front().heading.order.shard.count;
  if (parts.size() == count) return;
  std::vector<std::uint32_t> missing;
  for (std::uint32_t index = 0; index < count && missing.size() < kMostNamed; ++index) {
    if (!std::ranges::binary_search(parts, index, {}, [](const Part& part) { return part.heading.order.shard.index; }))
      missing.push_back(index);
  }
  throw InputError(fmt::format("{} of the {} shards are missing: {}{}.\nSearch those, and merge them all.",
                               count - parts.size(), count, fmt::join(missing, ", "),
                               missing.size() < count - parts.size() ? ", ..." : ""));
}

std::vector<Part> all_shards_in_order(const std::vector<std::string>& paths) {
  if (paths.empty()) throw InputError("there is nothing to merge.\nName the shards' files.");
  std::vector<Part> parts(paths.begin(), paths.end());
  for (const Part& part : parts) check_alike(parts.front(), part);
  const auto index_of = [](const Part& part) { return part.heading.order.shard.index; };
  std::ranges::stable_sort(parts, {}, index_of);
  if (const auto twice = std::ranges::adjacent_find(parts, {}, index_of); twice != parts.end()) {
    throw InputError(
        fmt::format("{} and {} are both shard {}.\nLeave one out.", twice->path, twice[1].path, index_of(*twice)));
  }
  check_none_missing(parts);
  return parts;
}

ShardOrder as_moved(ShardOrder order, const Merge::Moved& moved) {
  if (!moved.recording.empty()) order.recording = moved.recording;
  if (!moved.config.empty())
    order.config = {.file = moved.config, .overrides = order.config.overrides, .stream = order.config.stream};
  // These were for the first shard's host.
  std::erase_if(order.config.overrides, [](const std::string& assignment) {
    return assignment.starts_with("compute.device") || assignment.starts_with("compute.threads");
  });
  std::ranges::copy(moved.compute, std::back_inserter(order.config.overrides));
  return order;
}

OfflineSearch open_again(const ShardOrder& order) {
  try {
    return {order.config, order.recording, order.read};
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "{}\nA merge opens the shards' recording and configuration. If they have moved, give --recording or --config.",
        error.what()));
  }
}

/// The loss of sensitivity is that of the worst shard.
void add_losses(const Part& part, std::vector<SearchStatus>& statuses) {
  for (const SearchStatus& own : part.ending.searches) {
    const auto all = std::ranges::find(statuses, own.name, &SearchStatus::name);
    if (all == statuses.end()) refuse_file(part.path, "it is damaged.\nSearch that shard again");
    all->peaks_overflowed += own.peaks_overflowed;
    all->confirmations_skipped += own.confirmations_skipped;
    if (own.sensitivity_loss_db <= all->sensitivity_loss_db) continue;
    all->sensitivity_loss_db = own.sensitivity_loss_db;
    all->excised_fraction = own.excised_fraction;
  }
}

}  // namespace

Merge::Merge(const std::vector<std::string>& paths, const Moved& moved)
    : parts_(all_shards_in_order(paths)),
      order_(as_moved(parts_.front().heading.order, moved)),
      whole_(open_again(order_)),
      map_(order_, whole_) {
  const PartHeading& heading = parts_.front().heading;
  if (fingerprint_of(whole_.settings) != heading.settings_fingerprint) {
    throw InputError(
        fmt::format("{}: it, or a file that it names, is not as the shards had it.\nGive theirs with "
                    "--config, or search them again.",
                    order_.config.name()));
  }
  if (map_.fingerprint() != heading.recording_fingerprint)
    refuse_file(order_.recording, "it is not what the shards searched.\nGive that with --recording");
}

void Merge::replay(ResultSink& sink) {
  std::vector<const Kind*> kinds;
  std::vector<SearchStatus> statuses;
  for (const SearchSettings& search : whole_.settings.searches) {
    kinds.push_back(search.kind);
    statuses.push_back({.name = search.name});
  }
  StreamNamer named(whole_.settings, sink);
  Replay replay(whole_, map_, statuses, named);
  // What is cut by trial is needed from the start, and what is cut in time only part by part.
  const std::vector<std::size_t>& by_trial = parts_.front().heading.by_trial;
  std::map<std::size_t, ResultsBySpan> shares;
  const auto keep = [&](std::size_t search, std::int64_t span, TrialResults results) {
    shares[search][span].push_back(std::move(results));
  };
  for (const Part& part : std::span(parts_).first(by_trial.empty() ? 0 : parts_.size()))
    part.read(kinds, {[](std::size_t, const Findings&) {}, keep});
  std::set<std::string> backends;
  for (const std::size_t search : by_trial) {
    if (const std::optional<std::string> backend = replay.decide(search, shares[search], order_))
      backends.insert(*backend);
  }

  for (const Part& part : parts_) {
    part.read(kinds, {[&](std::size_t search, Findings findings) { replay.add(search, std::move(findings)); },
                      [](std::size_t, std::int64_t, const TrialResults&) {}});
    replay.pass_on_added();
    if (!part.ending.backend.empty()) backends.insert(part.ending.backend);
    add_losses(part, statuses);
  }
  replay.finish();
  std::ranges::for_each(statuses, warn_of_withheld);
  if (backends.size() > 1)
    spdlog::warn("the search ran on different back ends ({}), which round differently", fmt::join(backends, ", "));
}

}  // namespace dechirp
