#pragma once

#include <cstdint>
#include <vector>

#include "scan/sweep.hpp"

namespace dechirp::scan {

/// Tracks that have been joined.
struct Path : Track {
  std::int64_t detections = 0;
  /// Of all its tracks, as the sweeps that are kept may miss a modulated carrier's furthest swings.
  Band covered{};
  /// Of its strongest track. Whitening takes some of a modulated carrier's power from the others.
  double peak_power = 0;
};

/// Joins tracks that carry one another on, or are one chirp seen twice: in two blocks, on two inputs, or as its echo.
class Paths {
 public:
  /// A tone may fade for `patience` samples.
  explicit Paths(double patience) : patience_(patience) {}

  void add(const Track& track);
  /// Takes those that nothing which starts from `now` on could join, and the stalest if there are too many.
  std::vector<Path> retire(double now);
  [[nodiscard]] const std::vector<Path>& open() const { return open_; }

 private:
  void gather_swings(std::size_t place);

  double patience_;
  std::vector<Path> open_;
};

}  // namespace dechirp::scan
