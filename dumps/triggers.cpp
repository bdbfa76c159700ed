#include "dumps/triggers.hpp"

#include <algorithm>

#include "pipeline/planning/dump_window.hpp"

namespace dechirp {

void DumpTriggers::add(const Detection& detection) {
  if (!detection.veto.empty()) return;
  waiting_.push_back({detection.search,
                      detection.epoch,
                      detection.index,
                      detection.index,
                      detection.log10_p,
                      {},
                      detection.extent.samples});
}

void DumpTriggers::add(const Signal& signal) {
  waiting_.push_back(
      {signal.search, signal.epoch, signal.index, signal.index + signal.samples, signal.log10_p, signal});
}

std::vector<DumpTrigger> DumpTriggers::take(const DumpSettings& settings,
                                            const std::function<bool(const std::string&)>& chosen) {
  std::vector<DumpTrigger> taken;
  for (DumpTrigger& trigger : std::exchange(waiting_, {})) {
    if (!chosen(trigger.search)) {
      waiting_.push_back(std::move(trigger));
    } else if (admit(settings, trigger)) {
      taken.push_back(std::move(trigger));
    }
  }
  return taken;
}

bool DumpTriggers::admit(const DumpSettings& settings, DumpTrigger& trigger) {
  const bool is_wanted = trigger.log10_p <= settings.max_log10_p && triggers_dumps(settings, trigger.search);
  if (!trigger.signal) return is_wanted && !settings.signals;
  const Signal& signal = *trigger.signal;
  const std::pair key(signal.search, signal.id);
  if (const auto earlier = dumped_to_.extract(key)) trigger.first = std::min(earlier.mapped(), trigger.last);
  if (signal.open) dumped_to_[key] = trigger.last;
  return is_wanted && settings.signals && std::ranges::count(*settings.signals, signal.class_name) > 0;
}

}  // namespace dechirp
