#pragma once

#include <span>
#include <vector>

#include "kernels/operations/chain.hpp"

// A map of the powers in a train of repeated sweeps, transformed within each sweep and then across them:
//
//   frame -cut-> [sweep][sample] -transform-> -pick-> [sweep][picked bin] -[transform]-> [sweep][column]
//         -weigh, transpose-> [column][sweep] -transform-> -sum the inputs' powers-> [column][bin] -CFAR-> peaks
namespace dechirp {

/// A position in 2^-32 of a sample.
using FineSamples = std::uint64_t;
inline constexpr FineSamples kFineSample = FineSamples{1} << 32U;

/// a[0] + a[1] cos(2 pi x) + a[2] cos(4 pi x), for x from -1/2 to 1/2.
struct CosineWindow {
  std::array<double, 3> a{1, 0, 0};

  /// 0 outside.
  [[nodiscard]] double at(double x) const;
  [[nodiscard]] double mean_square() const { return a[0] * a[0] + (a[1] * a[1] + a[2] * a[2]) / 2; }
};

/// A cell above threshold that is higher than its eight neighbours. Mirrors cl/sweep_map.cl.
struct MapPeak {
  std::uint32_t frame;
  std::uint32_t column;
  std::uint32_t bin;
  float power;
  /// The cells before and after it.
  std::array<float, 2> next_columns;
  std::array<float, 2> next_bins;
  /// The medians of its column's reference cells, of the cells near it in its own column, and in its own bin.
  float reference;
  float in_column;
  float in_bin;
};

/// Of a frame's sweeps, those with no missing sample, and the longest unbroken run of them. Only that run is used,
/// under a window of its own length, since a hole would spread each strong echo over all bins. Mirrors cl/sweep_map.cl.
struct SweepRun {
  std::uint32_t whole;
  std::uint32_t first;
  /// 0 if it is too short to search.
  std::uint32_t count;
};

struct MapResults : ChainResults {
  std::vector<SweepRun> runs;
  /// In any order.
  std::span<const MapPeak> peaks;
  /// [frame][column][bin], for a job that `wants_arrays`. Bins are in the transform's order.
  std::span<const float> maps;

  void set_runs(std::span<const SweepRun> all, std::uint32_t sweeps);
};

/// Ordered-statistic CFAR. A column's reference cells are a lattice in the columns around it, so far apart that their
/// noise is independent of each other's and of the column's own. The lattice avoids bin 0.
struct MapCfar {
  static constexpr std::uint32_t kMostReferences = 256;
  /// The lines through a peak have up to this many cells each, `stride` apart in a bin and kBinStride in a column.
  static constexpr std::uint32_t kLineCells = 24;
  static constexpr std::uint32_t kBinStride = 3;

  std::uint32_t stride = 3;
  std::uint32_t reference_columns = 0;
  std::uint32_t reference_bins = 0;
  std::uint32_t cells_in_column = 0;
  std::uint32_t cells_in_bin = 0;
  /// Times the reference cells' median: the lower one of an even number. The second gives the self-test many peaks.
  float threshold = 0;
  float test_threshold = 0;

  [[nodiscard]] std::uint32_t references() const { return reference_columns * reference_bins; }
};

struct SweepMap final : Chain {
  /// Frame f starts at `first_frame + f * hop`, and its sweep 0 `(lead + f * slip) % period` later. So a frame takes
  /// the first sweeps that start in it, even if they do not add up to whole samples.
  std::int64_t first_frame = 0;
  FineSamples lead = 0;
  FineSamples slip = 0;
  FineSamples period = 0;
  std::uint32_t sweeps = 0;
  std::uint32_t least_run = 0;

  /// A sweep is this many samples from the first at or after its start, which is `late` by less than one, padded to
  /// `length`. Sample n is multiplied by `taper` at n + late, if there is one.
  std::uint32_t samples = 0;
  std::uint32_t length = 0;
  std::vector<float> taper;

  /// Picked bin j is bin k = first_bin + j, modulo `length`, times exp(-2 pi i (k late / length + sweep * shift)).
  std::int32_t first_bin = 0;
  std::uint32_t picked = 0;
  Turns shift = 0;
  /// If it `filters`, they are multiplied by `response` and transformed again. The first `columns` are kept.
  bool filters = false;
  std::vector<Iq> response;
  std::uint32_t columns = 0;

  /// Across the sweeps, scaled to keep the power of noise. The mean that is removed has the same weights.
  CosineWindow window;
  bool removes_mean = false;
  MapCfar cfar;

  [[nodiscard]] FineSamples lead_of(std::int64_t frame_start, std::uint32_t hop) const;
  [[nodiscard]] std::size_t cells() const { return std::size_t{columns} * sweeps; }
  [[nodiscard]] std::uint32_t reference_bin(std::uint32_t i) const {
    return (i + 1) * sweeps / (cfar.reference_bins + 1);
  }
  /// Number i of the `count` columns that lie evenly around one, as far as the map's edges allow.
  [[nodiscard]] std::uint32_t column_near(std::uint32_t column, std::uint32_t i, std::uint32_t count) const;
  /// The same of bins, which wrap around.
  [[nodiscard]] std::uint32_t bin_near(std::uint32_t bin, std::uint32_t i) const;

  [[nodiscard]] std::vector<Needs> operations(const Geometry& geometry) const override;
  [[nodiscard]] const char* method() const override { return "sweep map"; }
  [[nodiscard]] double work_per_frame() const override;
  [[nodiscard]] const char* work_unit() const override { return "transformed points"; }
  [[nodiscard]] std::unique_ptr<HostChain> on_host(const HostChainSetup& setup) const override;
  [[nodiscard]] float test_leniency() const override { return cfar.threshold / cfar.test_threshold; }
  void digest(const ChainResults& results, std::int64_t frame, ChainDigest& digest) const override;
};

}  // namespace dechirp
