#include "daemon/event_log.hpp"

#include <fmt/core.h>

namespace dechirp {
namespace {

RationedLog::Level level_of(Event::Kind kind) {
  using enum Event::Kind;
  if (kind == failover || kind == reload_failed || kind == dump_failed) return RationedLog::Level::error;
  return kind == gap || kind == drop || kind == silence ? RationedLog::Level::warning : RationedLog::Level::info;
}

std::string headline(const Event& event) {
  const std::int64_t samples = event.samples.value_or(0);
  switch (event.kind) {
    case Event::Kind::gap:
      return fmt::format("{} samples never arrived", samples);
    case Event::Kind::drop:
      return fmt::format("dropped {} samples", samples);
    case Event::Kind::epoch:
      return fmt::format("a stream began, centred on {} Hz", event.center_frequency_hz.value_or(0));
    case Event::Kind::failover:
      return "the CPU took over from the device";
    case Event::Kind::recovery:
      return "the device took over again";
    case Event::Kind::reload:
      return "reloaded";
    case Event::Kind::reload_failed:
      return "the reload failed, and the old searches run on";
    case Event::Kind::silence:
      return "the input is silent";
    case Event::Kind::resumed:
      return "the input resumed";
    case Event::Kind::dump:
      return fmt::format("dumped {} samples", samples);
    case Event::Kind::dump_failed:
      return "a dump failed";
  }
  return name(event.kind);
}

}  // namespace

EventLog::EventLog(std::string prefix) : prefix_(std::move(prefix)) {
  for (std::size_t kind = 0; kind < kEventNames.size(); ++kind) events_.emplace_back(level_of(Event::Kind(kind)));
}

void EventLog::flush() {
  for (RationedLog& log : events_) log.flush();
  rejections_.flush();
}

void EventLog::add(const Event& event) {
  RationedLog& log = events_.at(static_cast<std::size_t>(event.kind));
  log.add(fmt::format("{}{} (epoch {}, index {}){}{}", prefix_, headline(event), event.epoch, event.index,
                      event.detail.empty() ? "" : ": ", event.detail));
  // Whoever asked for a reload is looking for the answer.
  if (is_reload_outcome(event)) log.renew();
}

void EventLog::add_rejection(const std::string& sender, const std::string& why) {
  rejections_.add(
      fmt::format("{}rejected a message: {}{}", prefix_, why, sender.empty() ? "" : " (from " + sender + ")"));
  last_rejection_ = {sender, why};
}

void EventLog::tick() {
  const RationedLog::Clock::time_point now = RationedLog::Clock::now();
  for (RationedLog& log : events_) log.tick(now);
  rejections_.tick(now);
}

std::uint64_t EventLog::count(Event::Kind kind) const { return events_.at(static_cast<std::size_t>(kind)).count(); }

}  // namespace dechirp
