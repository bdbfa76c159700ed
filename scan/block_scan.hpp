#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scan/ladder.hpp"
#include "scan/spectra.hpp"

namespace dechirp::scan {

/// Complex samples of one input. Those outside [first, last) are margins, which neighbouring blocks answer for.
struct ScanBlock {
  Samples samples;
  std::size_t first = 0;
  std::size_t last = 0;
  /// Where the receiver's offset lies.
  double offset_frequency = 0;
  /// Outside these there is only digital silence.
  std::size_t heard_first = 0;
  std::size_t heard_last = 0;
};

/// The chirps and tones that reach into the block's own samples, timed from the start of its margin.
std::vector<Track> scan_block(ScanBlock block, std::span<const Rung> ladder, const Crew& crew);

}  // namespace dechirp::scan
