#pragma once

#include <cstdint>
#include <span>

#include "pipeline/planning/plan.hpp"

namespace dechirp::test {

/// A signal in a search's own terms, for a stream of noise of power 1.
struct Planted {
  std::int64_t frame = 0;
  /// From 0 to 1: its place among the trials, and in the band or in the frame's hop.
  double trial = 0.5;
  double place = 0.5;
  /// What it adds to its boxcar, if the grid fits it and the search has no window.
  double excess = 1;
  /// In cells. A pulse wider than 1 is a burst of noise.
  std::uint32_t width = 1;
};

/// Adds a chirp that lasts the frame, or a dispersed pulse, to `samples`, [sample][channel]. Returns its rate or DM.
double plant(const SearchPlan& plan, const Planted& signal, std::span<Iq> samples);

}  // namespace dechirp::test
