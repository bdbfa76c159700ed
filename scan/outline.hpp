#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "scan/paths.hpp"

namespace dechirp::scan {

/// A whole signal, in the scan's own units.
struct Outline {
  enum class Shape : std::uint8_t { sweeps, chirp, carrier };

  Shape shape = Shape::carrier;
  double start = 0;
  double end = 0;
  Band band{};
  double rate = 0;
  bool is_curved = false;
  bool wanders = false;
  /// The lowest and the highest rate along it.
  std::pair<double, double> rates{};
  double period = 0;
  std::int64_t count = 1;
  Sweep best{};
  double peak_power = 0;
  std::int64_t detections = 0;
  /// Times and frequencies, as Signal::track has them.
  std::vector<std::pair<double, double>> points{};
};

Outline outline_of(const Path& path);

}  // namespace dechirp::scan
