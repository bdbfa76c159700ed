#pragma once

#include <array>
#include <span>

#include "kernels/operations/line_tree.hpp"

namespace dechirp {

/// A boxcar on a line, in cells of the finest plane. In the row at position p it is centred on `centre - sweep * p`.
struct LineEvent {
  double centre = 0;
  double sweep = 0;
  double width = 1;
  /// Its sum over that sum's deviation, and what each part of the plane gives to that.
  double sigma = 0;
  std::array<float, kLineParts> parts{};
  /// What a part gives may all come from one of its rows.
  bool is_clumped = false;
};

/// A strong signal also lifts every line that crosses it. This tells by how much.
class LineGhosts {
 public:
  /// `positions` are those that the trees were grown for.
  explicit LineGhosts(std::span<const double> positions);

  /// The most sigma that `signal` gives to `other`, if it spreads `skirt` cells past each side of its own boxcar, and
  /// from there falls to a sixteenth of its height in `tail` cells.
  [[nodiscard]] double ghost(const LineEvent& signal, const LineEvent& other, double skirt, double tail = 0) const;

 private:
  struct Part {
    double first = 0;
    double last = 0;
  };
  std::array<Part, kLineParts> parts_{};
  std::size_t count_;
};

}  // namespace dechirp
