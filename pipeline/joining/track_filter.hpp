#pragma once

#include <array>

// Here time is in spans, frequency in bins and a rate in bins a span, so that one set of constants suits every search.
namespace dechirp::joining {

/// A detection of a chirp: its frequency and rate at the centre of its span.
struct Sighting {
  double time = 0;
  double frequency = 0;
  double rate = 0;
  /// In proportion to the signal's energy in its cell.
  double energy = 0;
};

/// The standard deviations of a sighting.
struct SightingErrors {
  double frequency = 0.35;
  double rate = 2;
};

/// Predicts a track's frequency. It runs five Kalman filters side by side: for a steady carrier, a straight line, and
/// rates that wander slowly, faster and as fast as a span allows. Each is weighted by how well it has predicted, so
/// that a straight track is followed far through a fade and a curved one closely round its bend.
class TrackFilter {
 public:
  /// From that time on it can be known again only as a carrier, within reach of that frequency.
  struct Lookout {
    double from = 0;
    double frequency = 0;
    double reach = 0;
  };

  TrackFilter(const Sighting& first, const SightingErrors& errors);

  /// The filter as it expects things at a later time.
  [[nodiscard]] TrackFilter at(double time) const;
  /// These two take a sighting of the filter's own time. The likelihood is a density in frequency.
  [[nodiscard]] double likelihood(const Sighting& sighting) const;
  void update(const Sighting& sighting);

  /// By the model that has done best.
  [[nodiscard]] double frequency() const { return best().frequency; }
  [[nodiscard]] double rate() const { return best().rate; }
  /// No likely sighting is further than this from that frequency.
  [[nodiscard]] double reach() const;
  [[nodiscard]] bool may_be_steady() const;
  /// When the prediction becomes too vague to know a sighting by, or leaves the band from 0 to `bins`.
  [[nodiscard]] double lost_at(double bins) const;
  [[nodiscard]] Lookout lookout() const;

 private:
  struct Model {
    double frequency = 0;
    double rate = 0;
    /// Their covariance.
    double ff = 0;
    double fr = 0;
    double rr = 0;
    double weight = 0;
  };
  static constexpr std::size_t kModels = 5;

  [[nodiscard]] const Model& best() const;
  [[nodiscard]] double likelihood(const Model& model, const Sighting& sighting) const;
  [[nodiscard]] double vague_at() const;
  [[nodiscard]] bool is_vague(const Model& model) const;

  std::array<Model, kModels> models_;
  SightingErrors errors_;
  double time_;
};

}  // namespace dechirp::joining
