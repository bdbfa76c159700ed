#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "config/settings.hpp"
#include "config/tables/dump_window.hpp"
#include "config/value.hpp"

namespace dechirp::config {
namespace {

constexpr double kMaxDumpSeconds = 3600;
constexpr double kMaxDumpMegabytes = 1e12;
constexpr double kMaxHistoryBytes = 0x1p32;
/// Kept beyond what a trigger needs, for a pipeline that runs late and for requests by hand.
constexpr double kSpareHistoryS = 1;

double read_dump_seconds(const Value& value) {
  const double seconds = value.number();
  if (seconds < 0 || seconds > kMaxDumpSeconds) value.reject(fmt::format("from 0 to {} seconds", kMaxDumpSeconds));
  return seconds;
}

std::vector<std::string> read_trigger_names(const Value& list, const std::vector<SearchSettings>& searches) {
  Words known;
  for (const SearchSettings& search : searches) known.emplace_back(search.name);
  std::vector<std::string> names;
  for (const Value& name : list.items()) names.emplace_back(known[name.choice(known)]);
  return names;
}

DumpSettings read_dump_table(const Value& table, const std::string& folder, const Settings& settings) {
  DumpSettings dump;
  const Value path = table.require("folder", "\"dumps\"");
  if (path.text().empty() || path.text().find('\0') != std::string::npos) path.reject("the path of a folder");
  dump.folder = std::filesystem::absolute(std::filesystem::path(folder) / path.text()).lexically_normal();
  if (const auto list = table.find("searches")) dump.searches = read_trigger_names(*list, settings.searches);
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
  table->expect_keys({"folder", "searches", "max_log10_p", "before_s", "after_s", "merge_s", "history_s", "quota_mb",
                      "when_full", "memory_mb"});
  const DumpSettings& dump = settings.dump.emplace(read_dump_table(*table, folder, settings));

  InputSettings& input = settings.input;
  double needed_s = 0;
  for (const SearchSettings& search : settings.searches) {
    if (!triggers_dumps(dump, search.name)) continue;
    const DumpWindow window = dump_window(dump, search, input, input.center_frequency_hz);
    needed_s = std::max(needed_s, static_cast<double>(window.history()) / input.sample_rate_hz);
  }
  const auto history = table->find("history_s");
  const double most_s = kMaxHistoryBytes / (input.sample_rate_hz * static_cast<double>(input.sample_bytes()));
  if (needed_s > most_s) {
    table->fail(fmt::format("needs {:.3g} s of history, and the limit of 4 GiB holds {:.3g} s", needed_s, most_s),
                "Lower dump.before_s, or leave the slowest search out of dump.searches.");
  }
  const double history_s =
      history ? history->positive(std::min(kMaxDumpSeconds, most_s)) : std::min(needed_s + kSpareHistoryS, most_s);
  if (history && history_s < needed_s) {
    history->reject(fmt::format("at least {:.3g} for these searches", 1.01 * needed_s),
                    "Leave it out, or lower dump.before_s.");
  }
  input.history_s = std::max(input.history_s, history_s);
}

}  // namespace dechirp::config
