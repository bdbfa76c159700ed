#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "kernels/host/fft.hpp"
#include "pipeline/history.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// Measures the rate of a strong linear sweep in the first input, whatever its sign and size. A sweep times the
/// conjugate of its own past is a tone at the rate times the lag. Dechirping at that rate then confirms it.
class SweepMeter {
 public:
  struct Window {
    /// A power of two.
    std::uint32_t samples = 0;
    std::uint32_t lag = 0;
  };
  struct Sweep {
    double hz_per_s = 0;
    /// As a share of that.
    double uncertainty = 0;
  };
  /// It cannot tell a sweep of fewer of a window's bins from a carrier.
  static constexpr double kLeastSweptBins = 12;

  /// The history must outlive it.
  explicit SweepMeter(const History& history) : history_(history) {}

  /// Looks in a search's passband, from `first` on. What the history lacks counts as zeros.
  std::optional<Sweep> measure(const SearchPlan& plan, Place first, Window window);
  /// Whether a steady carrier dominated the samples of the last measurement.
  bool saw_carrier();
  [[nodiscard]] std::int64_t samples_measured() const { return samples_measured_; }

 private:
  void load(const SearchPlan& plan, Place first);
  void keep_passband(const SearchPlan& plan);
  /// The signed bin of the tone, if there is one.
  std::optional<double> find_tone(std::uint32_t lag);
  /// The largest power in the spectrum, once a rate in cycles a sample squared is taken out.
  float peak_at(double rate);
  /// Transforms into `spectrum_`.
  void transform(const AlignedVector<Iq>& values);

  const History& history_;
  std::int64_t samples_measured_ = 0;
  /// By length.
  std::map<std::size_t, Fft<float>> transforms_;
  /// With a mean power of 1.
  AlignedVector<Iq> samples_;
  AlignedVector<Iq> product_;
  AlignedVector<Iq> spectrum_;
};

}  // namespace dechirp
