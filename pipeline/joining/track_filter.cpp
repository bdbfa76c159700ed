#include "pipeline/joining/track_filter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace dechirp::joining {
namespace {

constexpr std::size_t kSteadyModel = 0;
constexpr std::size_t kLineModel = 1;
/// The variance that each model's rate gains in one span.
constexpr std::array kRateWander{0.0, 0.0, 2e-4, 1e-2, 0.5};
/// A model that falls to this weight starts again from the best one, ready for when the track changes its ways.
constexpr double kLeastModelWeight = 3e-3;
/// These two are in standard deviations of a sighting's frequency.
constexpr double kVaguestPrediction = 45;
constexpr double kFarthestSighting = 4.5;
constexpr double kNeverLost = std::numeric_limits<double>::infinity();

double squared(double value) { return value * value; }

}  // namespace

TrackFilter::TrackFilter(const Sighting& first, const SightingErrors& errors) : errors_(errors), time_(first.time) {
  models_.fill({first.frequency, first.rate, squared(errors.frequency), 0, squared(errors.rate), 1.0 / kModels});
  // Strictly, since a carrier is known again across the longest fade.
  const double steadiness = std::exp(-1.25 * squared(first.rate / errors.rate));
  models_[kSteadyModel] = {first.frequency, 0, squared(errors.frequency), 0, 0, steadiness / kModels};
}

TrackFilter TrackFilter::at(double time) const {
  TrackFilter later = *this;
  later.time_ = time;
  const double dt = time - time_;
  // A chirp may turn into a carrier, but not unseen.
  if (dt > 1 && !may_be_steady()) later.models_[kSteadyModel].weight = 0;
  for (std::size_t i = 0; i < kModels; ++i) {
    Model& model = later.models_[i];
    const double wander = kRateWander[i] * dt;
    model.frequency += model.rate * dt;
    model.ff += dt * (2 * model.fr + dt * (model.rr + wander / 3));
    model.fr += dt * (model.rr + wander / 2);
    model.rr += wander;
  }
  return later;
}

bool TrackFilter::is_vague(const Model& model) const {
  return model.ff > squared(kVaguestPrediction * errors_.frequency);
}

double TrackFilter::likelihood(const Model& model, const Sighting& sighting) const {
  if (is_vague(model)) return 0;
  const double variance = model.ff + squared(errors_.frequency);
  const double misfit = squared(sighting.frequency - model.frequency) / variance +
                        squared(sighting.rate - model.rate) / (model.rr + squared(errors_.rate));
  return model.weight * std::exp(-misfit / 2) / std::sqrt(2 * std::numbers::pi * variance);
}

double TrackFilter::likelihood(const Sighting& sighting) const {
  double sum = 0;
  for (const Model& model : models_) sum += likelihood(model, sighting);
  return sum;
}

/// The sighting's rate is left out: its error, from the grid of trials, is much the same from span to span.
void TrackFilter::update(const Sighting& sighting) {
  const double total = likelihood(sighting);
  for (Model& model : models_) {
    model.weight = likelihood(model, sighting) / total;
    const double variance = model.ff + squared(errors_.frequency);
    const double innovation = (sighting.frequency - model.frequency) / variance;
    const double kept = 1 - model.ff / variance;
    model.frequency += model.ff * innovation;
    model.rate += model.fr * innovation;
    model.rr = std::max(model.rr - squared(model.fr) / variance, 0.0);
    model.fr *= kept;
    model.ff *= kept;
  }
  const Model leader = best();
  for (std::size_t i = 0; i < kModels; ++i) {
    if (models_[i].weight >= kLeastModelWeight) continue;
    models_[i] = i == kSteadyModel ? Model{.frequency = leader.frequency, .ff = leader.ff} : leader;
    models_[i].weight = kLeastModelWeight;
  }
}

const TrackFilter::Model& TrackFilter::best() const { return *std::ranges::max_element(models_, {}, &Model::weight); }

double TrackFilter::reach() const {
  const double centre = frequency();
  double reach = 0;
  for (const Model& model : models_) {
    if (is_vague(model) || model.weight == 0) continue;
    const double deviation = std::sqrt(model.ff + squared(errors_.frequency));
    reach = std::max(reach, std::abs(model.frequency - centre) + kFarthestSighting * deviation);
  }
  return reach;
}

bool TrackFilter::may_be_steady() const { return models_[kSteadyModel].weight > 10 * kLeastModelWeight; }

double TrackFilter::lost_at(double bins) const {
  if (may_be_steady()) return kNeverLost;
  const double to_edge = std::max(rate() > 0 ? bins - frequency() : frequency(), 0.0);
  return std::min(vague_at(), rate() == 0 ? kNeverLost : time_ + 1 + to_edge / std::abs(rate()));
}

double TrackFilter::vague_at() const {
  const Model& line = models_[kLineModel];
  const double room = std::max(squared(kVaguestPrediction * errors_.frequency) - line.ff, 0.0);
  return line.rr > 0 ? time_ + (std::sqrt(squared(line.fr) + line.rr * room) - line.fr) / line.rr : kNeverLost;
}

TrackFilter::Lookout TrackFilter::lookout() const {
  const Model& steady = models_[kSteadyModel];
  return {vague_at(), steady.frequency, kFarthestSighting * std::sqrt(steady.ff + squared(errors_.frequency))};
}

}  // namespace dechirp::joining
