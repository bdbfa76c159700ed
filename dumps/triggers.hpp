#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/tables/dump.hpp"
#include "signal/results.hpp"

namespace dechirp {

/// Samples that a search wants dumped, to which its window is added.
struct DumpTrigger {
  std::string search;
  std::int64_t epoch = 0;
  /// Both are a detection's index. A signal's are the ends of what it has gained since its last report.
  std::int64_t first = 0;
  std::int64_t last = 0;
  double log10_p = 0;
  std::optional<Signal> signal{};
  /// Of a detection.
  std::int64_t extent_samples = 0;
};

/// Results wait here, since the pipeline cannot be asked anything from inside its calls, and may just have adopted
/// other settings.
class DumpTriggers {
 public:
  void add(const Detection& detection);
  void add(const Signal& signal);
  /// Removes the results of the chosen searches, and returns those that the settings make triggers.
  std::vector<DumpTrigger> take(const DumpSettings& settings, const std::function<bool(const std::string&)>& chosen);

 private:
  bool admit(const DumpSettings& settings, DumpTrigger& trigger);

  std::vector<DumpTrigger> waiting_;
  /// How far the open signals have been dumped, by search and id.
  std::map<std::pair<std::string, std::int64_t>, std::int64_t> dumped_to_;
};

}  // namespace dechirp
