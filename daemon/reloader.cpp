#include "daemon/reloader.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "config/presets.hpp"
#include "daemon/restart_keys.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/waveforms.hpp"
#include "io/zmq/access.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "pipeline/planning/plan.hpp"
#include "program/workers.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

std::shared_ptr<const Settings> load_successor(const ConfigOptions& config, const Settings& running) {
  auto wanted = std::make_shared<const Settings>(load_settings(config));
  // Searches that were written for another input could be wrong for this one, so it is all or nothing.
  if (const std::vector<std::string> keys = restart_keys(running, *wanted); !keys.empty()) {
    throw InputError(fmt::format("{}: a change of {} needs a restart.\nRestart the service, or undo that and reload.",
                                 config.name(), fmt::join(keys, ", ")));
  }
  plan_searches(*wanted);
  return wanted;
}

/// Logs the warning in it too, since nobody waits for the answer to a signal.
std::string announce_reload(const Settings& settings, double history_s) {
  std::vector<std::string_view> names;
  names.reserve(settings.searches.size());
  for (const SearchSettings& search : settings.searches) names.push_back(search.name);
  std::string text = names.empty() ? "reloaded, with no search" : fmt::format("reloaded: {}", fmt::join(names, ", "));
  if (settings.input.history_s > history_s) {
    const std::string warning =
        fmt::format("Dumps now ask for {:.4g} s of history, but it stays at {:.4g} s until a restart.",
                    settings.input.history_s, history_s);
    spdlog::warn("{}", warning);
    text += "\n" + warning;
  }
  return text;
}

}  // namespace

Settings load_settings(const ConfigOptions& config) {
  Settings settings = load_configuration(config).settings(search_kinds());
  check_access(settings);
  load_waveforms(settings);
  plan_dumps(settings);
  if (settings.searches.empty()) spdlog::warn("{} has no [[search]], so nothing will be detected", config.name());
  return settings;
}

Reloader::Reloader(ConfigOptions config, std::shared_ptr<const Settings> settings, Engine& pipeline, Outlets& outlets,
                   ServiceManager& manager)
    : config_(std::move(config)),
      settings_(std::move(settings)),
      history_s_(settings_->input.history_s),
      pipeline_(pipeline),
      outlets_(outlets),
      manager_(manager) {}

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
  reading_ =
      program_workers().run([config = config_, running = settings_] { return load_successor(config, *running); });
}

void Reloader::poll() {
  if (reading_.valid()) {
    if (is_ready(reading_)) hand_over();
  } else if (const std::optional<Event> outcome = outlets_.take_reload_event(); outcome && building_) {
    const std::shared_ptr<const Settings> built = std::move(building_);
    if (outcome->kind == Event::Kind::reload_failed) return finish({ControlReply::Result::failed, outcome->detail});
    outlets_.on_reload(*built);
    outlets_.order_arrays(*built, pipeline_);
    settings_ = built;
    finish({ControlReply::Result::done, announce_reload(*built, history_s_)});
  }
}

void Reloader::hand_over() {
  try {
    std::shared_ptr<const Settings> wanted = reading_.get();
    pipeline_.reload(*wanted);
    building_ = std::move(wanted);
  } catch (const InputError& error) {
    fail(ControlReply::Result::refused, error.what());
  } catch (const std::exception& error) {
    fail(ControlReply::Result::failed, error.what());
  }
}

void Reloader::fail(ControlReply::Result result, const std::string& why) {
  const Status status = pipeline_.status();
  outlets_.on_event({.kind = Event::Kind::reload_failed, .epoch = status.epoch, .index = status.index, .detail = why});
  outlets_.take_reload_event();
  finish({result, why});
}

void Reloader::finish(const ControlReply& reply) {
  error_ = reply.result == ControlReply::Result::done ? "" : reply.detail;
  manager_.ready();
  for (const ControlAnswer& answer : std::exchange(askers_, {})) answer(reply);
  start();
}

}  // namespace dechirp
