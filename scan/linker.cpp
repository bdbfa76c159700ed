#include "scan/linker.hpp"

#include <algorithm>
#include <tuple>

#include "scan/combs.hpp"
#include "scan/shadows.hpp"

namespace dechirp::scan {
namespace {

constexpr std::size_t kMostTrains = 512;
constexpr std::size_t kMostRecent = 512;

void append(std::vector<Outline>& outlines, std::vector<Outline> more) {
  std::ranges::move(more, std::back_inserter(outlines));
}

}  // namespace

void Linker::take(const std::vector<Path>& paths, std::vector<Outline>& ended) {
  for (const Path& path : paths) {
    const Outline outline = outline_of(path);
    if (outline.shape == Outline::Shape::carrier) {
      ended.push_back(outline);
      continue;
    }
    const auto train = std::ranges::find_if(trains_, [&](const Train& each) { return each.takes(outline); });
    if (train != trains_.end()) {
      train->add(path);
      trains_.remove_if([&](const Train& other) { return &other != &*train && train->absorb(other); });
      continue;
    }
    if (trains_.size() == kMostTrains) {
      const auto stalest = std::ranges::min_element(trains_, {}, &Train::end);
      append(ended, stalest->outlines());
      trains_.erase(stalest);
    }
    trains_.emplace_back(path);
  }
}

std::vector<Outline> Linker::add(std::vector<Track> tracks, double end) {
  std::vector<Outline> ended;
  std::ranges::stable_sort(tracks, {}, &Track::start);
  for (const Track& track : tracks) {
    take(paths_.retire(track.start()), ended);
    paths_.add(track);
  }
  take(paths_.retire(end), ended);
  std::erase_if(trains_, [&](const Train& train) {
    const bool is_over = train.is_over(end, patience_);
    if (is_over) append(ended, train.outlines());
    return is_over;
  });
  if (ended.empty()) return {};
  std::vector<Outline> signals = unexplained(fold_combs(std::move(ended)), all_open());
  recent_.insert(recent_.end(), signals.begin(), signals.end());
  while (recent_.size() > kMostRecent) recent_.pop_front();
  return signals;
}

std::vector<Outline> Linker::open() const { return unexplained(all_open(), {}); }

std::vector<Outline> Linker::all_open() const {
  std::vector<Outline> outlines;
  for (const Train& train : trains_) append(outlines, train.outlines());
  for (const Path& path : paths_.open()) {
    if (!path.embedded || path.wanders) outlines.push_back(outline_of(path));
  }
  return fold_combs(std::move(outlines));
}

/// Chirps come before carriers, each in order of time.
std::vector<Outline> Linker::unexplained(const std::vector<Outline>& outlines, std::vector<Outline> others) const {
  others.insert(others.begin(), outlines.begin(), outlines.end());
  others.insert(others.end(), recent_.begin(), recent_.end());
  std::vector<Outline> kept;
  for (std::size_t i = 0; i < outlines.size(); ++i) {
    const auto is_cause = [&](const Outline& other) {
      return &other != &others[i] && explains(other, outlines[i], zero_frequency_);
    };
    if (std::ranges::none_of(others, is_cause)) kept.push_back(outlines[i]);
  }
  std::ranges::stable_sort(kept, {}, [](const Outline& each) {
    return std::tuple(each.shape == Outline::Shape::carrier, each.start, each.band.low);
  });
  return kept;
}

}  // namespace dechirp::scan
