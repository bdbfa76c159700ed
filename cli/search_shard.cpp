#include "cli/search_shard.hpp"

#include <spdlog/spdlog.h>

#include <chrono>
#include <cstdio>

#include "cli/progress_bar.hpp"
#include "cli/search_output.hpp"
#include "dechirp/error.hpp"
#include "library/shards/shard_search.hpp"
#include "program/trace_file.hpp"
#include "program/workers.hpp"

namespace dechirp {

bool ShardOptions::is_given() const {
  if (share.empty() && (for_merge || by != "auto"))
    throw InputError("--for-merge and --shard-by are for a shard.\nAdd --shard K/N.");
  return !share.empty();
}

void add_shard_options(Command& command, ShardOptions& options) {
  command.option("--shard", options.share, "Search share K of N, as K/N with K from 0");
  command.option("--shard-by", options.by, "Cut by time or by trial; auto is by time wherever that can be");
  command.flag("--for-merge", options.for_merge, "Print the shard as a part, which dechirp merge checks and joins");
}

int search_shard(const ShardOrder& order, const ShardOptions& options, const StorageOptions& storing,
                 const std::string& trace_file) {
  ShardSearch shard(order);
  const bool writes_part = options.for_merge || shard.needs_merge();
  if (writes_part && !storing.folder.empty())
    throw InputError("this shard's results are known only after the merge.\nGive --store to dechirp merge.");
  Storage storage(storing);
  storage.note_recording(order.recording, order.read, shard.whole());
  storage.describe_shards(shard.whole().settings);
  SourceInfo share = shard.whole().recording->info();
  share.samples = shard.samples_to_read();
  ProgressBar progress(share);
  TraceFile trace(trace_file);
  shard.options = {.trace = trace.trace(), .workers = &program_workers()};
  shard.on_read = [&](std::int64_t samples) {
    flush_stdout();
    progress.add(samples);
  };
  const auto start = Engine::Clock::now();
  SearchOutput sink({}, progress, storage);
  if (writes_part) {
    shard.write_part([&](const std::string& line) {
      progress.hide();
      std::puts(line.c_str());
    });
  } else {
    storage.finish_after([&] { shard.search(sink); });
  }
  const std::chrono::duration<double> elapsed = Engine::Clock::now() - start;
  spdlog::info("shard {} took {:.3f} s, and gave {}", options.share, elapsed.count(),
               writes_part ? "a part for dechirp merge" : fmt::format("{} detection(s)", sink.count()));
  trace.write();
  return kExitDone;
}

}  // namespace dechirp
