#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "scan/spectra.hpp"
#include "scan/sweep.hpp"

// Measuring one sweep on the samples themselves. Those outside a block count as zeros.
namespace dechirp::scan {

/// The samples along `line`, dechirped and summed `step` at a time, from its start to its end.
Samples ribbon(std::span<const Iq> samples, const Sweep& line, std::size_t step);

/// The frequency and rate that gather the most from `guess`'s times, within `reach` cells of its frequency and twice as
/// many of its sweep. There is none unless it stands out from the others.
std::optional<Sweep> search_near(std::span<const Iq> samples, const Sweep& guess, std::size_t reach);

/// The times that a sweep must keep within, and the lengths that it may have.
struct Bounds {
  double first = 0;
  double last = 0;
  double shortest = 0;
  double longest = 0;
};

/// Climbs to the start, end, frequency and rate with the highest SNR. There is none if that has another length.
std::optional<Sweep> refine(std::span<const Iq> samples, Sweep sweep, Bounds bounds);

/// Finds the ends of a refined sweep to the sample.
Sweep sharpen(std::span<const Iq> samples, const Sweep& sweep);

/// Of the matched filter's output.
double energy_along(std::span<const Iq> samples, const Sweep& sweep);

/// Subtracts what lies along the sweep, with an amplitude and phase that may wander.
void subtract(std::span<Iq> samples, const Sweep& sweep);

}  // namespace dechirp::scan
