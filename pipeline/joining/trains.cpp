#include "pipeline/joining/trains.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace dechirp::joining {
namespace {

constexpr std::size_t kMaxWaitingChirps = 4096;
constexpr std::size_t kMaxTrains = 256;

}  // namespace

void Trains::add(Signal chirp, SignalReports& reports) {
  const double start_s = chirp.start_s;
  waiting_.emplace(start_s, std::move(chirp));
  if (waiting_.size() > kMaxWaitingChirps) take_earliest(reports);
}

void Trains::advance(double time_s, SignalReports& reports) {
  while (!waiting_.empty() && waiting_.begin()->first <= time_s) take_earliest(reports);
  // Those that repeat end first, and take their scraps with them.
  for (const bool repeats : {true, false}) {
    for (auto train = trains_.begin(); train != trains_.end();) {
      const bool is_over = train->repeats() == repeats && train->is_over(time_s);
      if (is_over) end(*train, reports);
      train = is_over ? trains_.erase(train) : std::next(train);
    }
  }
}

void Trains::take_earliest(SignalReports& reports) {
  Signal chirp = std::move(waiting_.extract(waiting_.begin()).mapped());
  std::vector<Place> takers;
  for (auto train = trains_.begin(); train != trains_.end(); ++train) {
    if (train->takes(chirp)) takers.push_back(train);
  }
  std::ranges::stable_sort(takers, std::greater{},
                           [](Place train) { return std::pair(train->identity().id != 0, train->repeats()); });
  if (takers.empty() || !takers.front()->repeats()) {
    const auto owner = std::ranges::find_if(trains_, [&](Train& train) {
      return (train.overshadows(chirp) && train.has_rate_of(chirp)) || train.has_blur(chirp);
    });
    if (owner != trains_.end()) return owner->take_shadow(chirp);
  }
  if (takers.empty()) return begin(std::move(chirp), reports);

  Train& train = *takers.front();
  for (const Place other : std::span(takers).subspan(1)) gather(train, other, reports);
  release(train.add(std::move(chirp)), reports);
  if (train.repeats() && train.tally().duration_s >= train.identity().due_s)
    reports.add_open(train.describe(), train.identity());
}

void Trains::begin(Signal chirp, SignalReports& reports) {
  if (trains_.size() == kMaxTrains) {
    const auto least = std::ranges::min_element(trains_, {}, [](const Train& one) { return one.tally().detections; });
    end(*least, reports);
    trains_.erase(least);
    reports.count_cut_short();
  }
  trains_.emplace_back(grid_, std::move(chirp));
}

/// A chirp that two would take shows them to be one. But one that has been reported keeps its id to its end.
void Trains::gather(Train& into, Place other, SignalReports& reports) {
  if (other->identity().id != 0) return;
  if (other->repeats()) {
    into.merge(*other);
  } else {
    for (Signal& chirp : other->give_up_chirps()) {
      const bool is_before = into.repeats() && chirp.end_s() + grid_.span_s < into.tally().start_s;
      release(is_before ? std::vector{std::move(chirp)} : into.add(std::move(chirp)), reports);
    }
  }
  trains_.erase(other);
}

void Trains::release(std::vector<Signal> chirps, SignalReports& reports) {
  for (Signal& chirp : chirps) {
    const auto owner = std::ranges::find_if(trains_, [&](Train& train) { return train.accounts_for(chirp); });
    if (owner != trains_.end()) {
      owner->take_shadow(chirp);
    } else {
      reports.add_ended(std::move(chirp));
    }
  }
}

void Trains::end(Train& train, SignalReports& reports) {
  if (!train.repeats()) return release(train.give_up_chirps(), reports);
  for (auto other = trains_.begin(); other != trains_.end();) {
    const bool is_emptied = !other->repeats() && !other->give_scraps_to(train);
    other = is_emptied ? trains_.erase(other) : std::next(other);
  }
  reports.add_ended(train.describe(), train.identity());
}

}  // namespace dechirp::joining
