#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "config/search.hpp"

namespace dechirp::config {
namespace {

constexpr double kMaxDumpSeconds = 3600;
constexpr double kMaxDumpMegabytes = 1e12;

double read_dump_seconds(const Value& value) {
  const double seconds = value.number();
  if (seconds < 0 || seconds > kMaxDumpSeconds) value.reject(fmt::format("from 0 to {} seconds", kMaxDumpSeconds));
  return seconds;
}

/// `true` is every class, and `false` leaves the triggering to detections.
std::optional<std::vector<std::string>> read_trigger_classes(const Value& list, const Settings& settings) {
  Words known{"carrier", "chirp", "sweeps", "pulse", "match"};
  for (const SearchSettings& search : settings.searches) {
    if (std::ranges::count(known, search.kind->name) == 0) known.push_back(search.kind->name);
  }
  if (list.is(Node::Type::boolean) && !list.boolean()) return std::nullopt;
  if (list.is(Node::Type::boolean)) return std::vector<std::string>(known.begin(), known.end());
  std::vector<std::string> classes;
  for (const Value& name : list.items()) classes.emplace_back(known[name.choice(known)]);
  return classes;
}

DumpSettings read_dump_table(const Value& table, const std::string& folder, const Settings& settings) {
  DumpSettings dump;
  const Value path = table.require("folder", "\"dumps\"");
  if (path.text().empty() || path.text().find('\0') != std::string::npos) path.reject("the path of a folder");
  dump.folder = std::filesystem::absolute(std::filesystem::path(folder) / path.text()).lexically_normal();
  if (const auto list = table.find("searches")) dump.searches = read_search_names(*list, settings.searches);
  if (const auto list = table.find("signals")) dump.signals = read_trigger_classes(*list, settings);
  if (const auto value = table.find("max_log10_p")) {
    dump.max_log10_p = value->number();
    if (dump.max_log10_p > 0) value->reject("0 or less", "It is the logarithm of a probability, such as -20.");
  }
  if (const auto value = table.find("before_s")) dump.before_s = read_dump_seconds(*value);
  if (const auto value = table.find("after_s")) dump.after_s = read_dump_seconds(*value);
  if (const auto value = table.find("merge_s")) dump.merge_s = read_dump_seconds(*value);
  if (const auto value = table.find("quota_mb")) dump.quota_mb = value->positive(kMaxDumpMegabytes);
  if (const auto value = table.find("memory_mb")) dump.memory_mb = value->positive(kMaxDumpMegabytes);
  if (const auto value = table.find("when_full")) {
    dump.when_full = DumpSettings::WhenFull(value->choice({"refuse", "remove_oldest"}));
  }
  return dump;
}

}  // namespace

void read_dump(const Value& top, const std::string& folder, Settings& settings) {
  const auto table = top.find("dump");
  if (!table) return;
  table->expect_keys({"folder", "searches", "signals", "max_log10_p", "before_s", "after_s", "merge_s", "history_s",
                      "quota_mb", "when_full", "memory_mb"});
  settings.dump = read_dump_table(*table, folder, settings);
  // The default follows from the searches' plans.
  if (const auto history = table->find("history_s")) {
    InputSettings& input = settings.input;
    input.history_s =
        std::max(input.history_s, history->positive(std::min(kMaxDumpSeconds, input.longest_history_s())));
  }
}

}  // namespace dechirp::config
