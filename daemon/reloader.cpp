#include "daemon/reloader.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "config/presets.hpp"
#include "daemon/restart_keys.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/waveforms.hpp"
#include "io/zmq/access.hpp"
#include "pipeline/placement.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "pipeline/planning/plan.hpp"
#include "program/workers.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

std::string announce_reload(const std::vector<Settings>& streams) {
  std::vector<std::string_view> names;
  for (const Settings& stream : streams) {
    for (const SearchSettings& search : stream.searches) {
      if (std::ranges::count(names, search.name) == 0) names.push_back(search.name);
    }
  }
  const std::string text =
      names.empty() ? "reloaded, with no search" : fmt::format("reloaded: {}", fmt::join(names, ", "));
  return streams.size() > 1 ? fmt::format("{}, in {} streams", text, streams.size()) : text;
}

}  // namespace

std::vector<Settings> load_streams(const ConfigOptions& config, const std::vector<Settings>& running) {
  std::vector<Settings> streams = load_configuration(config).streams(search_kinds());
  for (Settings& stream : streams) {
    check_access(stream);
    load_waveforms(stream);
    plan_dumps(stream);
    if (!stream.searches.empty()) continue;
    spdlog::warn("{}{} has no [[search]]{}, so nothing will be detected", log_prefix(stream.input), config.name(),
                 stream.input.listed ? " for it" : "");
  }
  // Searches that were written for another input could be wrong for this one, so it is all or nothing.
  if (const auto keys = running.empty() ? std::vector<std::string>{} : restart_keys(running.front(), streams.front());
      !keys.empty()) {
    throw InputError(fmt::format("{}: a change of {} needs a restart.\nRestart the service, or undo that and reload.",
                                 config.name(), fmt::join(keys, ", ")));
  }
  return streams;
}

std::vector<Settings> check_streams(const ConfigOptions& config, const std::vector<Settings>& running) {
  std::vector<Settings> wanted = load_streams(config, running);
  place_streams(wanted, running);
  for (const Settings& stream : wanted) plan_searches(stream);
  return wanted;
}

void Reloader::request(const ControlAnswer& answer) {
  if (!next_askers_) next_askers_.emplace();
  if (answer) next_askers_->push_back(answer);
  if (!busy()) start();
}

void Reloader::start() {
  if (!next_askers_) return;
  askers_ = std::move(*next_askers_);
  next_askers_.reset();
  manager_.reloading();
  // A file on a dead mount must not hold up the exit, so the thread owns all that it uses.
  reading_ = program_workers().run(
      [config = config_, running = streams_.settings()] { return check_streams(config, running); });
}

void Reloader::poll() {
  if (reading_.valid()) {
    if (is_ready(reading_)) hand_over();
  } else if (std::optional<ControlReply> outcome = changing_ ? streams_.poll_change() : std::nullopt) {
    changing_ = false;
    const std::vector<Settings> streams = streams_.settings();
    if (outcome->result == ControlReply::Result::done) {
      outcome->detail = announce_reload(streams) + (outcome->detail.empty() ? "" : "\n" + outcome->detail);
    } else if (streams.front().input.listed) {
      outcome->detail += "\nThe rest of the reload has taken effect.";
    }
    finish(*outcome);
  }
}

void Reloader::hand_over() {
  try {
    streams_.change(reading_.get());
    changing_ = true;
  } catch (const InputError& error) {
    fail(ControlReply::Result::refused, error.what());
  } catch (const std::exception& error) {
    fail(ControlReply::Result::failed, error.what());
  }
}

void Reloader::fail(ControlReply::Result result, const std::string& why) {
  streams_.report_failed_reload(why);
  finish({result, why});
}

void Reloader::finish(const ControlReply& reply) {
  error_ = reply.result == ControlReply::Result::done ? "" : reply.detail;
  manager_.ready();
  for (const ControlAnswer& answer : std::exchange(askers_, {})) answer(reply);
  start();
}

}  // namespace dechirp
