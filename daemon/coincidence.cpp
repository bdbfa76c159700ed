#include "daemon/coincidence.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <utility>

namespace dechirp {
namespace {

constexpr const char* kCoincidenceVeto = "coincidence";
/// Of one search in all streams, and of one stream. Past the second, the oldest is decided early.
constexpr std::size_t kMaxSightings = 1U << 16U;
constexpr std::size_t kMaxHeldResults = 1U << 12U;
/// Of the sightings near a detection in time, so that a flood in one stream costs the others little.
constexpr std::size_t kMaxCompared = 1U << 11U;

bool share_frequencies(const Sighting& one, const Sighting& other) {
  const auto has_edges = [](const Sighting& sighting) { return sighting.low_hz != 0 || sighting.high_hz != 0; };
  return !has_edges(one) || !has_edges(other) || (one.low_hz <= other.high_hz && other.low_hz <= one.high_hz);
}

Sightings::Clock::time_point seconds_from_now(double seconds) {
  using Clock = Sightings::Clock;
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

void Sightings::add(const std::string& search, const Sighting& sighting, Clock::time_point expiry) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  auto& [by_start, expiries, longest_s] = searches_[search];
  for (; !expiries.empty() && (expiries.front().first < now || expiries.size() == kMaxSightings); expiries.pop_front())
    by_start.erase(expiries.front().second);
  if (const Sighting* last = expiries.empty() ? nullptr : &expiries.back().second->second;
      last != nullptr && last->stream != sighting.stream && last->epoch.has_value() != sighting.epoch.has_value() &&
      !std::exchange(has_warned_of_clocks_, true)) {
    spdlog::warn(
        "[coincidence] cannot compare stream \"{}\", which has UTC, with \"{}\", which has none. Have every sender "
        "give it.",
        (sighting.epoch ? *last : sighting).stream, (sighting.epoch ? sighting : *last).stream);
  }
  longest_s = std::max(expiries.empty() ? 0 : longest_s, sighting.end_s - sighting.start_s);
  expiries.emplace_back(expiry, by_start.emplace(sighting.start_s, sighting));
}

bool Sightings::is_common(const std::string& search, const Sighting& sighting, std::uint32_t min_streams,
                          double window_s) const {
  const std::lock_guard lock(mutex_);
  const OfSearch& all = searches_.at(search);
  std::set<std::string_view> streams{sighting.stream};
  const double from_s = sighting.start_s - window_s;
  auto next = all.by_start.lower_bound(from_s - all.longest_s);
  const auto end = all.by_start.upper_bound(sighting.end_s + window_s);
  for (std::size_t compared = 0; next != end && compared < kMaxCompared; ++next, ++compared) {
    const Sighting& other = next->second;
    if (other.epoch == sighting.epoch && other.end_s >= from_s && share_frequencies(sighting, other))
      streams.insert(other.stream);
    if (streams.size() >= min_streams) return true;
  }
  return false;
}

void CoincidenceStage::configure(const Settings& settings) {
  rule_ = settings.coincidence.value_or(rule_);
  sample_rate_hz_ = settings.input.sample_rate_hz;
  std::erase_if(searches_, [&](const auto& entry) {
    return entry.second.held == 0 && std::ranges::count(settings.searches, entry.first, &SearchSettings::name) == 0;
  });
  for (const SearchSettings& search : settings.searches) {
    OfSearch& own = searches_[search.name];
    own.compared = settings.coincidence && rule_.min_streams.contains(search.name);
    if (own.compared) own.min_streams = rule_.min_streams.at(search.name);
    own.keep_vetoed = search.keep_vetoed;
  }
}

Sighting CoincidenceStage::sighting_of(const Detection& detection) const {
  const Extent& extent = detection.extent;
  const double time_s = detection.time_ns ? 1e-9 * static_cast<double>(*detection.time_ns) : detection.time_s;
  const double start_s =
      time_s + (extent.samples > 0 ? static_cast<double>(extent.first - detection.index) / sample_rate_hz_ : 0);
  return {detection.stream, detection.time_ns ? std::nullopt : std::optional(detection.epoch),
          start_s,          start_s + static_cast<double>(extent.samples) / sample_rate_hz_,
          extent.low_hz,    extent.high_hz};
}

void CoincidenceStage::add(Detection detection) {
  OfSearch& search = searches_[detection.search];
  if (!search.compared) return next_.on_detection(detection);
  // A stream that is late by the whole wait decides after as long again.
  sightings_.add(detection.search, sighting_of(detection), seconds_from_now(3 * rule_.wait_s));
  ++search.held;
  hold(std::move(detection));
}

void CoincidenceStage::add(Signal signal) {
  if (!searches_[signal.search].compared) return next_.on_signal(signal);
  hold(std::move(signal));
}

void CoincidenceStage::hold(std::variant<Detection, Signal> result) {
  if (held_.size() == kMaxHeldResults) release(held_.front().due);
  held_.push_back({seconds_from_now(rule_.wait_s), std::move(result)});
}

void CoincidenceStage::release(Clock::time_point now) {
  for (; !held_.empty() && held_.front().due <= now; held_.pop_front())
    std::visit([this](auto& result) { decide(result); }, held_.front().result);
}

std::optional<CoincidenceStage::Clock::time_point> CoincidenceStage::due() const {
  return held_.empty() ? std::nullopt : std::optional(held_.front().due);
}

void CoincidenceStage::decide(Detection& detection) {
  OfSearch& search = searches_[detection.search];
  --search.held;
  if (!detection.veto.empty() ||
      !sightings_.is_common(detection.search, sighting_of(detection), search.min_streams, rule_.window_s))
    return next_.on_detection(detection);
  ++search.vetoed;
  if (search.recent.size() == kMaxHeldResults) search.recent.pop_front();
  search.recent.emplace_back(detection.epoch, detection.index);
  detection.veto = kCoincidenceVeto;
  if (search.keep_vetoed) return next_.on_detection(detection);
  ++search.withheld;
}

/// Its detections were joined before they could be compared, so it goes the way of most of them.
void CoincidenceStage::decide(const Signal& signal) {
  const auto vetoed = std::ranges::count_if(searches_[signal.search].recent, [&](const auto& place) {
    return place.first == signal.epoch && place.second >= signal.index && place.second <= signal.index + signal.samples;
  });
  if (2 * vetoed <= std::min<std::int64_t>(signal.detections, kMaxHeldResults)) next_.on_signal(signal);
}

void CoincidenceStage::describe(Status& status) const {
  for (SearchStatus& search : status.searches) {
    const auto own = searches_.find(search.name);
    if (own == searches_.end()) continue;
    search.detections -= std::min(search.detections, own->second.held + own->second.withheld);
    if (own->second.vetoed > 0) search.vetoed[kCoincidenceVeto] = own->second.vetoed;
    status.detections_held += own->second.held;
  }
}

}  // namespace dechirp
