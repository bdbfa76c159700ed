#include <algorithm>

#include "config/search.hpp"

namespace dechirp::config {

void read_coincidence(const Value& top, std::uint32_t streams, Settings& settings) {
  constexpr double kLongestS = 60;
  const auto table = top.find("coincidence");
  if (!table) return;
  table->expect_keys({"min_streams", "searches", "window_s", "wait_s"});
  if (streams < 2) table->fail("compares streams, and there is only one", "Add a [[stream]], or remove the table.");
  CoincidenceSettings& coincidence = settings.coincidence.emplace();
  coincidence.min_streams = streams / 2 + 1;
  if (const auto value = table->find("min_streams")) coincidence.min_streams = value->count(2, streams);
  if (const auto list = table->find("searches")) coincidence.searches = read_search_names(*list, settings.searches);
  if (const auto value = table->find("window_s")) coincidence.window_s = value->positive(kLongestS);
  if (const auto value = table->find("wait_s")) coincidence.wait_s = value->positive(kLongestS);
}

}  // namespace dechirp::config
