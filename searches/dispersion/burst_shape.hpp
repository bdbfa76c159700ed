#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "pipeline/post/line_ghosts.hpp"
#include "searches/dispersion/burst_plan.hpp"

namespace dechirp::dispersion {

/// Tells from the parts of a line's sum how much of the band its signal fills.
class BandShapes {
 public:
  enum class Shape : std::uint8_t {
    /// It is spread over the band, down to the lowest channels.
    whole,
    /// It is spread over a good part of the band.
    broad,
    /// Most of it is in one place, as where a line crosses a burst of another DM.
    patchy,
    /// There is nothing outside an eighth of the band.
    narrow
  };

  BandShapes(const BurstSearch& search, const LineBank& lines);
  [[nodiscard]] Shape shape_of(const LineEvent& event) const;
  /// What stands out of an event once that share of its mean over the band is taken from every channel.
  [[nodiscard]] LineEvent without_flat(LineEvent event, double share) const;
  /// The share of the band's sweep that an event's signal spans, to judge by the scatter of its parts' positions.
  [[nodiscard]] double swept_share(const LineEvent& event) const;

 private:
  /// Of the channels that are not masked, for each part.
  std::vector<double> shares_;
  /// The positions of each part's first and last channel.
  std::vector<std::pair<double, double>> ends_;
  /// The parts that make up the lowest quarter of those channels.
  std::vector<std::size_t> lowest_;
};

}  // namespace dechirp::dispersion
