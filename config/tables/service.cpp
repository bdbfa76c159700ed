#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::config {

void read_service(const Value& top, const std::string& folder, Settings& settings) {
  constexpr double kLongestSilenceS = 86400;
  constexpr std::uint32_t kHighestPriority = 99;
  // One spectrum can take longer than the usual silence.
  constexpr double kSpectraInSilence = 3;
  ServiceSettings& service = settings.service;
  if (settings.input.spectra) {
    service.silence_s =
        std::clamp(kSpectraInSilence / settings.input.sample_rate_hz, service.silence_s, kLongestSilenceS);
  }
  const auto table = top.find("service");
  if (!table) return;
  table->expect_keys({"control", "silence_s", "realtime_priority", "cpus"});
  if (const auto value = table->find("control")) {
    if (value->text().empty() || value->text().find("://") != std::string::npos) {
      value->reject("a path", "Write it as \"/run/site/control\", or leave it out for the default.");
    }
    service.control = (std::filesystem::path(folder) / value->text()).string();
  }
  if (const auto value = table->find("silence_s")) service.silence_s = value->positive(kLongestSilenceS);
  if (const auto value = table->find("realtime_priority"))
    service.realtime_priority = value->count(0, kHighestPriority);
  if (const auto list = table->find("cpus")) {
    for (const Value& cpu : list->items()) service.cpus.push_back(cpu.count(0, CPU_SETSIZE - 1));
  }
}

}  // namespace dechirp::config
