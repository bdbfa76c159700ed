#include "daemon/service_manager.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "config/hints.hpp"

namespace dechirp {
namespace {

std::string summarise_for_systemd(const Status& status, bool reload_failed) {
  std::string text = !status.healthy       ? "Stalled on "
                     : status.input_silent ? "Waiting for samples on "
                                           : "Searching on ";
  text += status.device;
  if (status.on_fallback) text += ", in place of a device that failed";
  if (status.samples_dropped > 0) text += "; samples have been dropped";
  if (reload_failed) text += "; the last reload failed";
  std::ranges::replace(text, '\n', ' ');
  return text;
}

/// The journal takes each line for an entry, so each needs its own priority.
class JournalFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    constexpr std::array kPrefixes{SD_DEBUG, SD_DEBUG, SD_INFO, SD_WARNING, SD_ERR, SD_CRIT, SD_INFO};
    for (const std::string_view line : config::split({message.payload.data(), message.payload.size()}, '\n')) {
      fmt::format_to(std::back_inserter(out), "{}{}\n", kPrefixes.at(message.level), line);
    }
  }
  [[nodiscard]] std::unique_ptr<formatter> clone() const override { return std::make_unique<JournalFormatter>(); }
};

}  // namespace

ServiceManager::ServiceManager() {
  if (std::uint64_t timeout_us = 0; sd_watchdog_enabled(0, &timeout_us) > 0) {
    // A feed can fall due just after a report, and so come two intervals after the last.
    feed_interval_ = std::chrono::microseconds(timeout_us / 4);
    next_feed_ = Clock::now();
  }
}

void ServiceManager::report(const Status& status, bool reload_failed) {
  if (std::string summary = summarise_for_systemd(status, reload_failed); summary != summary_) {
    sd_notifyf(0, "%sSTATUS=%s", summary_.empty() ? "READY=1\n" : "", summary.c_str());
    summary_ = std::move(summary);
  }
  // A restart would cost the healthy streams their samples.
  if ((status.healthy || std::ranges::any_of(status.streams, &Status::healthy)) && Clock::now() >= next_feed_) {
    next_feed_ = Clock::now() + feed_interval_;
    sd_notify(0, "WATCHDOG=1");
  }
}

void ServiceManager::reloading() {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
  sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()).c_str());
}

void ServiceManager::ready() { sd_notify(0, "READY=1"); }

void ServiceManager::stopping() { sd_notify(0, "STOPPING=1"); }

void log_with_journal_priorities() {
  // A shell inherits the variable from the service that started it, though its stderr is something else.
  const char* journal = std::getenv("JOURNAL_STREAM");
  struct stat facts {};
  if (journal == nullptr || fstat(STDERR_FILENO, &facts) != 0) return;
  if (journal != fmt::format("{}:{}", facts.st_dev, facts.st_ino)) return;
  spdlog::set_formatter(std::make_unique<JournalFormatter>());
}

}  // namespace dechirp
