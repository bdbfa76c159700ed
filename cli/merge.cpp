#include "library/shards/merge.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/search_output.hpp"
#include "cli/storage.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

struct MergeOptions {
  std::vector<std::string> files;
  Merge::Moved moved;
  StorageOptions storage;
  bool signals = false;
};

/// Enough of it to tell what the file holds.
std::string start_of_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) refuse_file(path, "a merge reads it twice.\nGive a file, not a pipe");
  std::ifstream file(path, std::ios::binary);
  std::string start(64, '\0');
  if (!file.read(start.data(), std::ssize(start)) && !file.eof()) refuse_file(path, std::strerror(errno));
  return start.substr(0, file.gcount());
}

template <class Take>
void for_each_detection(const std::string& path, Take take) {
  std::ifstream file(path, std::ios::binary);
  for (std::string line; std::getline(file, line);) {
    // Nothing in a detection is nested deeper.
    const auto is_shallow = [](int depth, auto&&...) { return depth <= 2; };
    nlohmann::ordered_json object = nlohmann::ordered_json::parse(line, is_shallow, false);
    if (file.eof() || !object.is_object() || !object.contains("seq") || !object["search"].is_string())
      refuse_file(path, "it is neither a part nor whole lines of detections.\nSearch that shard again");
    take(object);
  }
}

/// Detections that shards printed for themselves only need numbering again.
int join_detections(const MergeOptions& options) {
  if (options.signals || !options.storage.folder.empty())
    throw InputError("--signals and --store need the shards' parts.\nSearch the shards again with --for-merge.");
  constexpr std::size_t kEmptyHash = 0;
  std::map<std::size_t, std::string> by_content;
  for (const std::string& path : options.files) {
    std::size_t hash = kEmptyHash;
    for_each_detection(path, [&](const auto& object) { hash = 31 * hash + std::hash<std::string>{}(object.dump()); });
    if (const auto [earlier, is_new] = by_content.try_emplace(hash, path); hash != kEmptyHash && !is_new)
      throw InputError(fmt::format("{} and {} are the same shard.\nLeave one out.", earlier->second, path));
  }
  if (by_content.size() == 1 && by_content.contains(kEmptyHash)) {
    spdlog::warn(
        "all {} file(s) are empty; with --for-merge that means that every shard failed, and without it they may have "
        "found nothing",
        options.files.size());
  } else {
    spdlog::warn(
        "these files do not say which shards they are, or that they are complete, so they are taken as given; "
        "search with --for-merge to have that checked");
  }
  std::map<std::string, std::uint64_t> next_seq;
  for (const std::string& path : options.files) {
    for_each_detection(path, [&](nlohmann::ordered_json& object) {
      object["seq"] = next_seq[object["search"].get<std::string>()]++;
      std::puts(object.dump().c_str());
    });
  }
  return kExitDone;
}

int run_merge(const MergeOptions& options) {
  const auto is_part = [](const std::string& path) { return starts_part(start_of_file(path)); };
  if (!options.files.empty() && std::ranges::none_of(options.files, is_part)) return join_detections(options);
  Merge merge(options.files, options.moved);
  Storage storage(options.storage);
  storage.note_recording(merge.order().recording, merge.order().read, merge.whole());
  storage.describe_shards(merge.whole().settings);
  ProgressBar progress(merge.whole().recording->info());
  SearchOutput sink({.signals = options.signals || merge.order().signals}, progress, storage);
  storage.finish_after([&] { merge.replay(sink); });
  spdlog::info("{} detection(s), which are {} signal(s), in {} shard(s)", sink.count(), sink.signals(),
               options.files.size());
  return kExitDone;
}

}  // namespace

void add_merge(Command& program) {
  Command command = program.subcommand("merge", "Join the shards of a search, and print what the whole search would");
  MergeOptions& options = command.runs(run_merge);
  command.flag("--signals", options.signals, "Print signals in place of detections");
  command.option("--recording", options.moved.recording, "Where the shards' recording is, if it has moved");
  command.option("-c,--config", options.moved.config, "Where their configuration is, if it has moved");
  add_storage_options(command, options.storage);
  command.option("files", options.files, "What each dechirp search --shard printed");
}

}  // namespace dechirp
