#include "scan/train.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "dechirp/signal.hpp"

namespace dechirp::scan {
namespace {

constexpr std::size_t kMostMembers = 8192;
constexpr std::size_t kMostPaths = 16;
constexpr std::size_t kLeastSweeps = 3;
/// Fewer may be alike by chance.
constexpr std::size_t kLeastIrregularSweeps = 6;
/// An echo has at most this share of the power of a chirp near it.
constexpr double kEchoShare = 0.1;

template <class Members, class Measure>
double percentile(const Members& members, double share, Measure measure) {
  std::vector<double> values(members.size());
  std::ranges::transform(members, values.begin(), [&](const auto& member) { return measure(member.line); });
  const auto place = values.begin() + std::lround(share * (values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// The commonest step between the rising `times`. Data may shift some sweeps, and others may be missed.
double commonest_step(std::span<const double> times) {
  std::vector<double> steps(times.size());
  std::adjacent_difference(times.begin(), times.end(), steps.begin());
  steps.erase(steps.begin());
  std::ranges::sort(steps);
  const std::size_t run = std::max<std::size_t>(steps.size() / 4, 1);
  std::size_t tightest = 0;
  const auto spread = [&](std::size_t first) { return steps[first + run] - steps[first]; };
  for (std::size_t first = 0; first + run < steps.size(); ++first) {
    if (spread(first) * steps[tightest] < spread(tightest) * steps[first]) tightest = first;
  }
  const double usual = steps[tightest + run / 2];
  const double allowed = std::max(0.01 * usual, 4 * spread(tightest));
  std::erase_if(steps, [&](double step) { return std::abs(step - usual) > std::min(allowed, usual / 2); });
  return std::accumulate(steps.begin(), steps.end(), 0.0) / steps.size();
}

/// A sweep that has faded, in its middle or altogether, counts too if it keeps time with the others.
void add_if_missing(std::vector<double>& times, double time, double period) {
  const auto after = std::ranges::lower_bound(times, time);
  const double to_next = after != times.end() ? *after - time : HUGE_VAL;
  const double nearest = std::min(to_next, after != times.begin() ? time - after[-1] : HUGE_VAL);
  if (nearest > period / 2 && std::abs(std::remainder(nearest, period)) < 0.05 * period) times.insert(after, time);
}

}  // namespace

Train::Train(const Path& first) : model_(outline_of(first)), start_(first.start()), end_(first.end()) { add(first); }

bool Train::takes(const Outline& chirp) const {
  const double shorter = std::min(model_.end - model_.start, chirp.end - chirp.start);
  // Echoes break a chirp into sweeps, whose rates are less sure.
  const double share = model_.is_curved || chirp.is_curved ? 0.25 : chirp.detections > 2 ? 0.06 : 0.02;
  if (std::abs(chirp.rate - model_.rate) > share * std::abs(model_.rate) + 3 / (shorter * shorter)) return false;
  const Band both = model_.band.with(chirp.band);
  const double overlap = model_.band.overlap(chirp.band);
  if (overlap > 0.6 * both.width()) return true;
  // The rest of a sweep may have faded, or wrapped around.
  const bool follows_on = chirp.start - end_ < 2 * both.width() / std::abs(model_.rate);
  const double narrower = std::min(model_.band.width(), chirp.band.width());
  return members_.size() >= kLeastSweeps ? overlap > 0.7 * narrower : follows_on && overlap > -0.1 * narrower;
}

void Train::add(const Path& path) {
  const Outline outline = outline_of(path);
  const Sweep chord{path.start(), path.end(),       outline.band.middle(),
                    outline.rate, outline.best.snr, outline.best.power};
  members_.push_back(
      {outline.is_curved || outline.best.is_tone() ? chord : outline.best.between(chord.start, chord.end),
       path.embedded, outline.is_curved});
  if (paths_.size() < kMostPaths) paths_.push_back(path);
  const auto weight = [](const Outline& each) { return each.best.snr * each.band.width(); };
  if (weight(outline) > weight(model_)) model_ = outline;
  end_ = std::max(end_, path.end());
  start_ = std::min(start_, path.start());
  detections_ += path.detections;
  if (members_.size() < kMostMembers) return;
  const auto count = [&] { return sweeps().value_or(Outline{.count = forgotten_}).count; };
  const std::int64_t all = count();
  members_.erase(members_.begin(), members_.begin() + kMostMembers / 2);
  forgotten_ += all - count();
}

bool Train::absorb(const Train& other) {
  if (members_.size() < kLeastSweeps || other.members_.size() > other.paths_.size() || !takes(other.model_))
    return false;
  for (const Path& path : other.paths_) add(path);
  return true;
}

bool Train::is_over(double now, double patience) const {
  const double spacing = (end_ - members_.front().line.start) / members_.size();
  return now - end_ > std::max(patience, 4 * spacing);
}

std::vector<Train::Member> Train::direct_members() const {
  constexpr std::size_t kNear = 8;
  std::vector<Member> sorted = members_;
  std::ranges::sort(sorted, {}, [](const Member& member) { return member.line.start; });
  std::vector<Member> direct;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const auto earlier = std::span(sorted).first(i).last(std::min(i, kNear));
    const auto outshines = [&](const Member& other) { return sorted[i].line.power < kEchoShare * other.line.power; };
    if (std::ranges::none_of(earlier, outshines)) direct.push_back(sorted[i]);
  }
  return direct;
}

/// Each sweep crosses the middle of the band once, however data has shifted it, and is counted and timed there.
std::optional<Outline> Train::sweeps() const {
  if (members_.size() < kLeastSweeps) return std::nullopt;
  const std::vector<Member> direct = direct_members();
  Outline outline = model_;
  const auto band_at = [&](double share) {
    return Band{percentile(direct, share, std::mem_fn(&Sweep::low)),
                percentile(direct, 1 - share, std::mem_fn(&Sweep::high))};
  };
  // The usual edges, unless many sweeps are only parts.
  const Band usual = band_at(0.5);
  const Band widest = band_at(0.15);
  outline.band = usual.width() > 0.85 * widest.width() ? usual : widest;
  std::vector<Member> whole;
  std::ranges::copy_if(direct, std::back_inserter(whole), [&](const Member& member) {
    return member.line.low() <= outline.band.middle() && outline.band.middle() < member.line.high();
  });
  if (whole.size() < kLeastSweeps) return std::nullopt;
  std::vector<double> times;
  times.reserve(whole.size());
  for (const Member& member : whole) times.push_back(member.line.time_at(outline.band.middle()));
  std::ranges::sort(times);

  outline.shape = Outline::Shape::sweeps;
  outline.start = forgotten_ > 0 ? start_ : direct.front().line.start;
  outline.end = direct.back().line.end;
  outline.rate = percentile(whole, 0.5, std::mem_fn(&Sweep::rate));
  if (!outline.is_curved) outline.rates = {outline.rate, outline.rate};
  outline.period = commonest_step(times);
  const auto keeps_time = [&](double time) {
    return std::abs(std::remainder(time - times[0], outline.period)) < 0.02 * outline.period;
  };
  const bool is_unbroken =
      outline.end - outline.start < 1.5 * whole.size() * outline.band.width() / std::abs(outline.rate);
  if (whole.size() < kLeastIrregularSweeps && !outline.is_curved && !is_unbroken &&
      !std::ranges::all_of(times, keeps_time))
    return std::nullopt;
  for (const Member& member : members_)
    add_if_missing(times, member.line.time_at(outline.band.middle()), outline.period);
  outline.count = forgotten_ + std::ssize(times);
  outline.detections = detections_;
  outline.points.clear();
  double busy = 0;
  for (const Member& member : direct) {
    const Sweep& line = member.line;
    if (!member.is_curved) busy += line.length();
    if (outline.points.size() == kMaxTrackPoints) continue;
    outline.points.insert(outline.points.end(), {{line.start, line.at(line.start)}, {line.end, line.at(line.end)}});
  }
  // Where a band is never quiet, sweeps are believed only if they are what fills it, going one way or both.
  const bool stand_alone = 2 * std::ranges::count(direct, true, &Member::embedded) < std::ssize(direct);
  const bool fill_it =
      busy > 0.4 * std::min(outline.end - direct.front().line.start, 1.5 * outline.period * whole.size());
  return stand_alone || fill_it ? std::optional(outline) : std::nullopt;
}

std::vector<Outline> Train::outlines() const {
  if (const std::optional<Outline> all = sweeps()) return {*all};
  const bool is_modulation = 2 * std::ranges::count(members_, true, &Member::embedded) > std::ssize(members_) + 1;
  std::vector<Outline> chirps;
  for (const Path& path : paths_) {
    if (!path.embedded && !is_modulation) chirps.push_back(outline_of(path));
  }
  return chirps;
}

}  // namespace dechirp::scan
