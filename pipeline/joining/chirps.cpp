#include "pipeline/joining/chirps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "pipeline/joining/track.hpp"
#include "pipeline/joining/trains.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp::joining {
namespace {

/// In one over a sighting's error in frequency: about four standard deviations for a well-known track.
constexpr double kLeastLikelihood = 4e-5;
/// A track with so many sightings chooses before younger ones do.
constexpr std::int64_t kEstablishedSightings = 4;
/// Two signals of like strength that are closer than this, in bins, may give one detection.
constexpr double kUnresolvedBins = 2.5;

/// A coarse grid leaves signals between its trials. A list states the very rates that its signals have.
TrackGrid make_track_grid(const SearchPlan& plan, double center_hz) {
  TrackGrid grid{JoinGrid(plan, center_hz)};
  if (plan.bank.chain || plan.bank.integrate > 1) grid.fill_exponent = 1;
  if (std::holds_alternative<TrialGrid>(plan.settings.trials) && plan.trials.size() > 1) {
    const double step = (plan.trials[1] - plan.trials[0]) / grid.rate_unit_hz_per_s();
    grid.errors = {std::max(grid.errors.frequency, step / 10), std::max(grid.errors.rate, step / 2)};
  }
  return grid;
}

class ChirpJoiner final : public Joiner {
 public:
  ChirpJoiner(const SearchPlan& plan, double center_hz, std::string_view frequency_field)
      : plan_(plan), grid_(make_track_grid(plan, center_hz)), frequency_field_(frequency_field), trains_(grid_) {}

  void add(std::span<const Detection* const> detections, SignalReports& reports) override {
    read(detections);
    if (found_.empty()) return;
    const double time = found_.front().sighting.time;
    end_tracks_before(time, reports);
    pair_up(time);
    for (const Live& live : live_) {
      if (!live.is_idle) carry_on(live, time, reports);
    }
    for (Found& found : found_) {
      if (!found.is_taken) settle(found);
    }
    std::erase_if(live_, [](const Live& live) { return !live.track; });
    make_room(reports);
  }

  void advance(double settled_s, SignalReports& reports) override {
    end_tracks_before(settled_s / grid_.span_s + 0.5, reports);
    double ended_before_s = settled_s;
    for (const Live& live : live_) {
      if (live.track->identity().id == 0 && !live.track->filter().may_be_steady())
        ended_before_s = std::min(ended_before_s, (live.track->first_time() - 0.5) * grid_.span_s);
    }
    trains_.advance(ended_before_s, reports);
  }

 private:
  /// A detection of the span in hand.
  struct Found {
    Sighting sighting;
    Signal signal;
    bool is_taken = false;
  };
  /// A track, and what it expects and gets of the span in hand.
  struct Live {
    std::unique_ptr<Track> track;
    TrackFilter expected;
    const Found* found = nullptr;
    bool is_idle = false;

    [[nodiscard]] bool is_established() const { return track->sightings() >= kEstablishedSightings; }
  };
  struct Pairing {
    bool is_established;
    double likelihood;
    std::size_t track;
    std::size_t found;
  };

  /// Refining a rate between the far-apart entries of a list can only move it off the true one.
  [[nodiscard]] double rate_of(const Detection& detection) const {
    const double rate = detection.number(detection.kind->trial);
    if (std::holds_alternative<TrialGrid>(plan_.settings.trials)) return rate;
    const auto above = std::ranges::lower_bound(plan_.trials, rate);
    if (above == plan_.trials.begin() || above == plan_.trials.end()) return rate;
    if (*above - above[-1] < 4 * grid_.errors.rate * grid_.rate_unit_hz_per_s()) return rate;
    return *above - rate < rate - above[-1] ? *above : above[-1];
  }

  void read(std::span<const Detection* const> detections) {
    constexpr double kLeastEnergy = 1e-3;
    constexpr double kMostEnergy = 1e30;
    found_.clear();
    for (const Detection* detection : detections) {
      Signal signal = signal_of(*detection, grid_);
      const Sighting sighting{(signal.start_s + signal.duration_s / 2) / grid_.span_s,
                              (detection->number(frequency_field_) - grid_.low_hz) / grid_.bin_hz,
                              rate_of(*detection) / grid_.rate_unit_hz_per_s(),
                              std::fmin(std::fmax(detection->sigma, kLeastEnergy), kMostEnergy)};
      if (std::isfinite(sighting.frequency + sighting.rate)) found_.push_back({sighting, std::move(signal)});
    }
    by_frequency_.resize(found_.size());
    std::iota(by_frequency_.begin(), by_frequency_.end(), 0);
    std::ranges::sort(by_frequency_, {}, [this](std::size_t i) { return found_[i].sighting.frequency; });
  }

  /// The places in `found_` of those within `reach` of a frequency.
  [[nodiscard]] std::span<const std::size_t> around(double frequency, double reach) const {
    const auto frequency_of = [this](std::size_t i) { return found_[i].sighting.frequency; };
    const auto first = std::ranges::lower_bound(by_frequency_, frequency - reach, {}, frequency_of);
    return {first, std::ranges::upper_bound(first, by_frequency_.end(), frequency + reach, {}, frequency_of)};
  }

  /// The likeliest pairs are made first.
  void pair_up(double time) {
    pairings_.clear();
    for (std::size_t track = 0; track < live_.size(); ++track) {
      Live& live = live_[track];
      live.found = nullptr;
      // In a flood of false alarms nearly every track is such a one, and needs no forecast.
      const TrackFilter::Lookout& lookout = live.track->lookout();
      live.is_idle =
          time > lookout.from + 1 && !live.is_established() && around(lookout.frequency, lookout.reach).empty();
      if (live.is_idle) continue;
      live.expected = live.track->filter().at(time);
      for (const std::size_t found : around(live.expected.frequency(), live.expected.reach())) {
        const double likelihood = live.expected.likelihood(found_[found].sighting);
        if (likelihood * grid_.errors.frequency > kLeastLikelihood)
          pairings_.push_back({live.is_established(), likelihood, track, found});
      }
    }
    std::ranges::stable_sort(pairings_, std::greater{}, [](const Pairing& pairing) {
      return std::pair(pairing.is_established, pairing.likelihood);
    });
    for (const Pairing& pairing : pairings_) {
      if (live_[pairing.track].found != nullptr || found_[pairing.found].is_taken) continue;
      live_[pairing.track].found = &found_[pairing.found];
      found_[pairing.found].is_taken = true;
    }
    // Where two tracks cross they give one detection, which lies on neither.
    contested_.assign(found_.size(), false);
    for (const Live& live : live_) {
      if (live.is_idle || live.found != nullptr || !live.is_established()) continue;
      for (const std::size_t found : around(live.expected.frequency(), kUnresolvedBins))
        contested_[found] = contested_[found] || is_crossing(live, found);
    }
  }

  /// Whether the track that took this detection and the one that got none will part again.
  [[nodiscard]] bool is_crossing(const Live& loser, std::size_t found) const {
    const auto winner = std::ranges::find(live_, &found_[found], &Live::found);
    if (winner == live_.end() || !winner->is_established()) return false;
    const double age = loser.track->last_time() - std::max(loser.track->first_time(), winner->track->first_time());
    return std::abs(winner->expected.rate() - loser.expected.rate()) * age > kUnresolvedBins;
  }

  /// A signal's sidelobes fall as the square of the distance, and the search takes what lies under them for ghosts.
  [[nodiscard]] bool is_hidden(const Live& live) const {
    constexpr double kFarthestBins = 64;
    const double frequency = live.expected.frequency();
    return std::ranges::any_of(around(frequency, kFarthestBins), [&](std::size_t i) {
      const Sighting& other = found_[i].sighting;
      const double reach = kUnresolvedBins * std::sqrt(std::max(other.energy / live.track->energy(), 1.0));
      return found_[i].is_taken && std::abs(other.frequency - frequency) < reach;
    });
  }

  void carry_on(const Live& live, double time, SignalReports& reports) {
    Track& track = *live.track;
    if (live.found == nullptr) {
      if (live.is_established() && is_hidden(live)) track.note_hidden(time);
      return;
    }
    track.extend(live.found->sighting, live.found->signal, live.expected, !contested_[live.found - found_.data()]);
    if ((time - track.first_time()) * grid_.span_s >= track.identity().due_s)
      reports.add_open(track.describe(), track.identity());
  }

  /// Whether a detection that fits no track may be of the same signal as one that got none, because one of the two
  /// fills only part of its span. The less it fills, the further off its rate can be.
  [[nodiscard]] bool is_shadow(const Live& live, const Sighting& sighting, double overlap) const {
    const double ratio = sighting.energy / live.track->energy();
    const double rates_apart = sighting.rate - live.expected.rate();
    if (std::abs(rates_apart) > 4 * grid_.errors.rate * std::max(ratio, 1 / ratio)) return false;
    const double at_start = sighting.frequency - live.expected.frequency() - rates_apart / 2;
    const double at_end = at_start + rates_apart * overlap;
    return at_start * at_end <= 0 || std::min(std::abs(at_start), std::abs(at_end)) < kUnresolvedBins;
  }

  /// A detection that no track has taken is the shadow of one, or starts one, which may have shadows of its own.
  void settle(Found& found) {
    const Sighting& sighting = found.sighting;
    std::vector<Live*> shadows;
    for (Live& live : live_) {
      if (!live.track || live.is_idle || live.found != nullptr) continue;
      Track& track = *live.track;
      const double overlap = std::clamp(track.last_time() + 1 - sighting.time, 0.0, 1.0);
      const bool abuts = sighting.time - track.last_time() < 1.01;
      const bool is_brief = track.last_time() - track.first_time() < 1 && track.identity().id == 0;
      if (is_brief && sighting.energy > track.energy()) {
        if (abuts && is_shadow(live, sighting, overlap)) shadows.push_back(&live);
      } else if ((abuts || live.is_established()) && sighting.energy < 2 * track.energy() &&
                 is_shadow(live, sighting, 1)) {
        return track.take_shadow(sighting, found.signal);
      }
    }
    auto track = std::make_unique<Track>(grid_, sighting, std::move(found.signal));
    for (Live* shadow : shadows) track->take_shadow(*std::exchange(shadow->track, nullptr));
    const TrackFilter filter = track->filter();
    live_.push_back({std::move(track), filter, &found});
  }

  void end(Track& track, SignalReports& reports) {
    Signal signal = track.describe();
    if (track.identity().id != 0 || signal.class_name != "chirp")
      return reports.add_ended(std::move(signal), track.identity());
    trains_.add(std::move(signal), reports);
  }

  void end_tracks_before(double time, SignalReports& reports) {
    for (Live& live : live_) {
      if (live.track->deadline() < time) end(*std::exchange(live.track, nullptr), reports);
    }
    std::erase_if(live_, [](const Live& live) { return !live.track; });
  }

  void make_room(SignalReports& reports) {
    if (live_.size() <= kMaxOpenSignals) return;
    std::ranges::stable_sort(live_, std::greater{}, [](const Live& live) {
      return std::pair(live.track->sightings(), live.track->last_time());
    });
    // A quarter go at once, so that a flood is not sorted for every span.
    for (; live_.size() > kMaxOpenSignals * 3 / 4; live_.pop_back()) {
      end(*live_.back().track, reports);
      reports.count_cut_short();
    }
  }

  const SearchPlan& plan_;
  TrackGrid grid_;
  std::string_view frequency_field_;
  std::vector<Live> live_;
  Trains trains_;

  /// Of the span in hand; the first is strongest first.
  std::vector<Found> found_;
  std::vector<std::size_t> by_frequency_;
  std::vector<bool> contested_;
  std::vector<Pairing> pairings_;
};

}  // namespace
}  // namespace dechirp::joining

std::shared_ptr<dechirp::Joiner> dechirp::join_chirps(const SearchPlan& plan, double center_hz,
                                                      std::string_view frequency_field) {
  return std::make_shared<joining::ChirpJoiner>(plan, center_hz, frequency_field);
}
