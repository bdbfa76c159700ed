#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "scan/fit.hpp"
#include "scan/ladder.hpp"

namespace dechirp::scan {

/// Finds signals in a block and subtracts each, so that its shadows in other frames are gone with it.
class Peeler {
 public:
  /// The rungs to try.
  struct Frames {
    std::size_t shortest = kShortestFrame;
    std::size_t longest = kLongestFrame;
    /// Coarse whitening distorts tones and long chirps, so they are left alone.
    bool short_chirps_only = false;
    /// Tones may be the lines of sweeps that are yet to be found, so they wait for `settle_tones`.
    bool tones_wait = false;
  };

  Peeler(Samples& samples, std::span<const Rung> ladder, const Crew& crew)
      : samples_(samples), ladder_(ladder), crew_(crew) {}

  /// Chooses the background that what is left is seen against.
  void whiten(std::span<const float> background);
  void peel(Frames frames) { peel(frames, 0, samples_.size()); }
  void settle_tones();
  /// Tries every rung again where a strong signal may have hidden another.
  void look_again() { peel({}, hidden_first_, hidden_last_); }
  [[nodiscard]] std::vector<Track> tracks() const;

 private:
  /// What a nominee comes to. With a sweep and no track, it was rejected.
  struct Verdict {
    std::optional<Sweep> sweep;
    std::optional<Track> track;
  };

  void peel(Frames frames, double first, double last);
  void settle(std::span<const Sweep> nominees, const Rung& rung, Frames frames);
  void settle_wave(std::span<const Sweep> wave, const Rung& rung, Frames frames);
  [[nodiscard]] Verdict judge(const Sweep& nominee, const Rung& rung, Frames frames, std::size_t most_sweeps) const;
  void take(Track track);

  Samples& samples_;
  std::span<const Rung> ladder_;
  const Crew& crew_;
  /// The whitened samples without all that was found, and without only what stands alone.
  Samples rest_;
  Samples surroundings_;
  double hidden_first_ = samples_.size();
  double hidden_last_ = 0;
  /// The middling level of the background.
  double floor_ = 1;
  /// Found, but still in `samples_`.
  std::vector<Sweep> left_in_;
  /// For each rung.
  std::map<const Rung*, std::vector<Sweep>> waiting_;
  std::vector<Track> tracks_;
  std::vector<Sweep> rejected_;
};

}  // namespace dechirp::scan
