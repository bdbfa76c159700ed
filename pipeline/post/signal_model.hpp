#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/backend.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/post/frame_profile.hpp"
#include "pipeline/span_reader.hpp"

namespace dechirp {

/// A peak that has passed its threshold, placed in its epoch.
struct Candidate {
  Peak peak;
  std::int64_t span = 0;
  /// Where its row's cell 0 lies, in tuned samples; 0 for a circular row.
  std::int64_t row_start = 0;
  /// The mean that noise gives its sum, and the threshold that it passed.
  double noise = 0;
  double threshold = 0;
  /// The largest mean of one side's reference cells that is still plain noise.
  double quiet_reference = 0;
  /// Orders candidates by significance.
  double score = 0;
  double valid_fraction = 0;
  /// Whether it is strong enough, and early enough in its epoch, to have raised its frame's noise estimate.
  bool swamps_estimate = false;
  /// The share of its span that was excised.
  float excised = 0;

  [[nodiscard]] double energy() const { return peak.sum - noise; }
  [[nodiscard]] std::int64_t start() const { return row_start + peak.cell; }
  /// Whether it is no more than a chance high of the background around it.
  [[nodiscard]] bool is_diffuse() const { return peak.sum * noise < threshold * peak.background; }
};

/// A candidate that nothing stronger explains.
struct AcceptedPeak : Candidate {
  /// Whether it lasts for most of an integrated span.
  bool steady = false;
  /// Whether it is seen from one side only, so that a blurred one may be far from its true place: a mask lies beside
  /// it, or a stronger signal has taken its place in a neighbouring trial's list.
  bool eclipsed = false;
  /// The receiver's own, which explains ghosts like any other but is not reported.
  bool is_artefact = false;
  /// Why it is taken for interference, which explains ghosts too; empty if it is not.
  std::string_view veto{};
  /// Whether it could be a chance high among its reference cells.
  bool is_blurred = false;
  /// The c for which its sidelobes stay under c / distance^2: that of a clean signal with no window, and that which its
  /// reference cells and the edges of what was excised show, which is more if it is cut short or smeared.
  double clean_sidelobes = 0;
  double rough_sidelobes = 0;

  /// Sets those two.
  void measure_sidelobes();
  [[nodiscard]] double sidelobe_constant() const { return std::max(clean_sidelobes, rough_sidelobes); }
  /// How much stronger than it seemed it may be in a candidate's frame, whose noise estimate is another.
  [[nodiscard]] double gain_in_frame_of(const Candidate& other) const {
    return swamps_estimate && other.span != span ? 1e4 : 1;
  }
};

/// What conditioning saw of a signal's span. Its `profiles` are gone, and `profile` has what they said.
struct SpanEvidence {
  Span span;
  std::optional<FrameProfile> profile;
};

/// What one kind of search knows of the shape that a signal takes across its trials.
class SignalModel {
 public:
  virtual ~SignalModel() = default;

  /// Corrects what the back end could not know of a peak's surroundings.
  virtual void review(Candidate& /*candidate*/) const {}
  /// `all` are the candidates around it, itself included, most significant first.
  [[nodiscard]] virtual AcceptedPeak accept(const Candidate& candidate, std::span<const Candidate> /*all*/) const {
    return {candidate};
  }
  /// The most energy that the signals can put into a candidate's window.
  virtual double ghost(std::span<const AcceptedPeak> signals, const Candidate& candidate) = 0;
  /// The reason, in one word, that a signal lacks the shape of a true one; empty if it has it.
  virtual std::string_view veto(const AcceptedPeak& /*signal*/, const SpanEvidence& /*evidence*/) { return {}; }
  /// What `ghost` has done since this was last asked, beyond looking at each signal, in units of one such look.
  virtual double take_extra_work() { return 0; }
  /// Whether the two may be parts of one broad patch of RFI.
  [[nodiscard]] virtual bool is_near(const AcceptedPeak& signal, const Candidate& candidate) const = 0;
  /// Sets the detection's `index`, `values` and `extent`, refined between the grid's points, and corrects
  /// `valid_fraction`.
  virtual void describe(const AcceptedPeak& signal, std::span<const Candidate> all, const EpochContext& context,
                        Detection& detection) const = 0;
};

/// A signal lies off the grid and ripples, so its ghosts can be this much stronger than its peak suggests.
inline constexpr double kGhostMargin = 2.5;

/// Each excised segment has two edges, whose ringing adds at random. This is the c of their sidelobes, for a signal of
/// energy 1 with all excised.
inline constexpr double kExcisionSidelobes = 0.2 * kMaxSegments;

/// Peaks within this many widths of each other may be parts of one pulse that is wider than every boxcar.
inline constexpr std::int64_t kNearWidths = 32;

/// Where, from -0.5 to 0.5 of a cell, a peak's maximum really lies.
double maximum_offset(const Peak& peak, double cell_noise);

/// Where between its neighbours a trial's parameter really lies, given the powers there; 0 stands for unknown.
double refine_trial(std::span<const double> trials, std::size_t trial, double below, double here, double above);

/// The valid share of the tuned samples [first, end), which a series' frame reads.
double valid_share(const SearchPlan& plan, const Timeline& timeline, const Candidate& candidate, double first,
                   double end);

}  // namespace dechirp
