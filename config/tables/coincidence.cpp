#include <fmt/core.h>

#include <algorithm>

#include "config/search.hpp"
#include "config/tables/streams.hpp"

namespace dechirp::config {

void read_coincidence(const Value& top, const std::vector<std::string>& streams, Settings& settings) {
  constexpr double kLongestS = 60;
  const auto table = top.find("coincidence");
  if (!table) return;
  table->expect_keys({"min_streams", "searches", "window_s", "wait_s"});
  if (streams.size() < 2)
    table->fail("compares streams, and there is only one", "Add a [[stream]], or remove the table.");
  CoincidenceSettings& coincidence = settings.coincidence.emplace();
  const std::optional<Value> least = table->find("min_streams");
  const std::uint32_t least_of_all = least ? least->count(2, streams.size()) : 0;
  const std::optional<Value> list = table->find("searches");
  const std::vector<std::string> listed =
      list ? read_search_names(*list, settings.searches) : std::vector<std::string>{};
  const std::vector<Value> tables =
      settings.searches.empty() ? std::vector<Value>{} : top.find("search").value().items();
  for (std::size_t s = 0; s < tables.size(); ++s) {
    const std::string& name = settings.searches[s].name;
    const std::uint32_t searched = streams_of(tables[s], streams).size();
    if (list ? std::ranges::count(listed, name) == 0 : searched == 1) continue;
    const std::uint32_t needed = least ? least_of_all : std::max(searched / 2 + 1, 2U);
    if (needed > searched) {
      table->fail(fmt::format("could never veto search \"{}\", which runs on {} of the {} streams that must agree",
                              name, searched, needed),
                  "Lower min_streams, or leave that search out of searches.");
    }
    coincidence.min_streams[name] = needed;
  }
  if (const auto value = table->find("window_s")) coincidence.window_s = value->positive(kLongestS);
  if (const auto value = table->find("wait_s")) coincidence.wait_s = value->positive(kLongestS);
}

}  // namespace dechirp::config
