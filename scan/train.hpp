#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scan/outline.hpp"

namespace dechirp::scan {

/// Chirps of one rate in one band, which may turn out to repeat.
class Train {
 public:
  explicit Train(const Path& first);

  [[nodiscard]] bool takes(const Outline& chirp) const;
  void add(const Path& path);
  /// Takes over a short train that has turned out to be part of this one, and returns whether it did.
  bool absorb(const Train& other);
  [[nodiscard]] double end() const { return end_; }
  /// Whether no more are expected, if a lone chirp is waited on for `patience` samples.
  [[nodiscard]] bool is_over(double now, double patience) const;
  /// One of sweeps, or else one for each chirp that stands by itself.
  [[nodiscard]] std::vector<Outline> outlines() const;

 private:
  struct Member {
    /// From one end of the chirp to the other.
    Sweep line;
    bool embedded = false;
    bool is_curved = false;
  };

  /// In order of time, and without echoes.
  [[nodiscard]] std::vector<Member> direct_members() const;
  [[nodiscard]] std::optional<Outline> sweeps() const;

  /// Of the strongest, which is the surest.
  Outline model_;
  std::vector<Member> members_;
  /// The first few in full.
  std::vector<Path> paths_;
  double start_;
  double end_;
  std::int64_t detections_ = 0;
  /// The sweeps among the members that have been forgotten to save room.
  std::int64_t forgotten_ = 0;
};

}  // namespace dechirp::scan
