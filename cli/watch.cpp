#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cli/commands.hpp"
#include "cli/key_options.hpp"
#include "cli/result_table.hpp"
#include "cli/signal_table.hpp"
#include "config/hints.hpp"
#include "config/settings.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/topics.hpp"
#include "program/stop_signal.hpp"

namespace dechirp {
namespace {

struct WatchOptions {
  std::string endpoint = OutputSettings{}.endpoint;
  std::vector<std::string> topics;
  std::optional<std::uint32_t> count;
  bool json = false;
  bool signals = false;
  ClientKeys keys;
};

void check_topic(std::string_view topic) {
  const config::Words roots{"detection/", kEventTopic, "power/", "signal/", kSpectrumTopic, kStatusTopic};
  const auto matches = [&](std::string_view root) { return root.starts_with(topic) || topic.starts_with(root); };
  if (std::none_of(roots.begin(), roots.end(), matches)) {
    throw InputError(fmt::format("--topic \"{}\" matches no topic.\n{}", topic, config::suggest(topic, roots)));
  }
}

std::string json_line(Result result) {
  result.object["topic"] = result.topic;
  return result.object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

int run_watch(const WatchOptions& options) {
  const bool as_table = !options.json && isatty(STDOUT_FILENO) != 0;
  // A person should see what was lost. A script gets only what it asked for, and so does `--count`.
  const bool adds_events = as_table && options.topics.empty();
  std::vector<std::string> topics = options.topics;
  if (options.signals || topics.empty()) topics.emplace_back(options.signals ? "signal/" : "detection/");
  const bool has_only_signals = std::ranges::all_of(topics, [](const auto& topic) { return topic.starts_with("si"); });
  if (adds_events) topics.emplace_back(kEventTopic);
  for (const std::string& topic : topics) check_topic(topic);
  const StopSignal stop;
  Subscriber subscriber(options.endpoint, topics, options.keys);
  spdlog::info("watching {}", options.endpoint);

  SignalTable signals;
  if (as_table && !has_only_signals) std::puts(table_heading().c_str());
  for (std::uint64_t shown = 0; !stop.raised() && (!options.count || shown < *options.count);) {
    if (std::optional<Result> result = subscriber.receive()) {
      if (!adds_events || result->topic != kEventTopic) ++shown;
      const std::string line = as_table ? table_row(*result, signals) : json_line(std::move(*result));
      std::puts((has_only_signals ? signals.headed(line) : line).c_str());
      flush_stdout();
    }
  }
  return kExitDone;
}

}  // namespace

void add_watch(Command& program) {
  Command command = program.subcommand("watch", "Show dechirpd's results: a table on a terminal, JSON lines in a pipe");
  WatchOptions& options = command.runs(run_watch);
  command.option("--endpoint", options.endpoint, "The service's output.endpoint");
  command.option("--topic", options.topics,
                 "A topic or the start of one; repeatable. The default is detection/, and on a terminal event/ too");
  command.flag("--signals", options.signals, "Show signal/ in place of detection/: one row for each signal");
  command.option("--count", options.count, "Exit after this many messages");
  command.flag("--json", options.json, "Print JSON lines on a terminal too");
  add_key_options(command, options.keys);
}

}  // namespace dechirp
