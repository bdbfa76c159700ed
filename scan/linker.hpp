#pragma once

#include <deque>
#include <list>
#include <vector>

#include "scan/train.hpp"

namespace dechirp::scan {

/// Makes signals of the blocks' tracks, in bounded memory, and drops those that others explain.
class Linker {
 public:
  /// A signal has ended once it has been away for `patience` samples. Harmonics are counted from `zero_frequency`.
  Linker(double patience, double zero_frequency)
      : patience_(patience), zero_frequency_(zero_frequency), paths_(patience) {}

  /// Takes the tracks of the block that ends at `end`, which is infinite for the last, and returns what has ended.
  std::vector<Outline> add(std::vector<Track> tracks, double end);
  /// What has not ended.
  [[nodiscard]] std::vector<Outline> open() const;

 private:
  void take(const std::vector<Path>& paths, std::vector<Outline>& ended);
  [[nodiscard]] std::vector<Outline> unexplained(const std::vector<Outline>& outlines,
                                                 std::vector<Outline> others) const;
  [[nodiscard]] std::vector<Outline> all_open() const;

  double patience_;
  double zero_frequency_;
  Paths paths_;
  std::list<Train> trains_;
  /// The latest that ended, which may explain what ends after them.
  std::deque<Outline> recent_;
};

}  // namespace dechirp::scan
