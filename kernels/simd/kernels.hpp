#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/host/peak_finder.hpp"
#include "kernels/host/tree_search.hpp"
#include "kernels/plan.hpp"
#include "kernels/simd/conditioning.hpp"

// The inner loops, compiled once for each instruction set. Arrays are aligned to a vector and hold a whole number of
// vectors unless a comment says otherwise.
namespace dechirp::simd {

/// A test that only spares the exact one lowers its threshold by this factor, so that rounding hides nothing.
inline constexpr float kRoundingMargin = 0.9999F;

/// Of complex numbers.
enum class Layout : std::uint8_t {
  /// re im re im ..., as FFTW takes them.
  interleaved,
  /// `lanes` times re, `lanes` times im, ..., which multiply without shuffles.
  split,
};

/// The phase at coordinate u is u (linear + u quadratic) turns.
struct Phase {
  double linear = 0;
  double quadratic = 0;
};

/// What becomes of a transform's powers.
enum class RowUse : std::uint8_t { store, add };

/// A stage of a decimation-in-time transform. It joins `radix` finished children, each padded with zeros to a whole
/// number of vectors. Split children lie in bit-reversed order, and are a power of two in number. Interleaved ones lie
/// in natural order, and may be any number.
struct Stage {
  std::size_t radix = 1;
  std::size_t child_points = 0;
  std::size_t child_vectors = 0;
  /// From one child to the next.
  std::size_t child_floats = 0;
  /// Where each vector of a child lies, in floats from the child's start.
  const std::uint32_t* places = nullptr;
  /// Split. For split children [vector][radix / 2]: see StageTwiddles in butterflies-inl.hpp. For interleaved ones
  /// [vector][radix], exp(-2 pi i bin / length) for the bins of each output.
  const float* twiddles = nullptr;
};

/// The vector to which a leaf's transposition takes a lane.
constexpr std::size_t swap_low_bits(std::size_t lane) { return lane / 4 * 4 + lane % 2 * 2 + lane / 2 % 2; }

/// Leaves of lanes^2 points, and at least one stage to join them; or for a single leaf, one stage of radix `lanes`.
struct FusedShape {
  /// Split. See LeafTwiddles in butterflies-inl.hpp.
  const float* leaf_twiddles = nullptr;
  std::span<const Stage> stages{};
  /// The second half of the input is zeros. They would be the operands' odd vectors, which are left out.
  bool half_empty = false;
};

/// `product`, unless it is null, receives `signal` times `factor`. It may be either of them.
/// A fused transform may have neither `factor` nor `product`.
struct Operands {
  const float* signal = nullptr;
  const float* factor = nullptr;
  float* product = nullptr;
};

/// All do a transform's last stage, and leave the tile as it was.
struct RowKernels {
  /// Returns the largest cell. `row` may start anywhere, and must have room for the last child's padding.
  float (*write_row)(Stage stage, const float* tile, RowUse use, float* row) = nullptr;
  /// Whether a power reaches the threshold or comes within rounding of it, at a fraction of the cost.
  bool (*may_reach)(Stage stage, const float* tile, float threshold) = nullptr;
  /// For split children only. Writes the outputs themselves.
  void (*write_values)(Stage stage, const float* tile, Iq* values) = nullptr;
};

inline constexpr std::size_t kMaxLineTerms = 8;

/// Where one of the screen's lines starts in each segment's powers, which may be anywhere.
struct Line {
  std::array<const float*, kMaxLineTerms> terms{};
  std::size_t count = 0;
};

struct SumRange {
  float least = 0;
  float most = 0;
};

/// Which bins of a line may raise its scores. See kernels/host/line_sums.hpp.
struct LineSieve {
  /// At each bin, and readable for two vectors more.
  const float* sums = nullptr;
  const float* loudness = nullptr;
  std::size_t bins = 0;
  /// A bin that reaches this, whatever surrounds it.
  float least_anywhere = 0;
  /// One that reaches this many times its loudness, with at most this share from any segment.
  float least_alone = 0;
  float largest_share = 0;
  /// The first of 2 or 4 with a sum in these ranges, where it is not loud.
  bool has_boxcars = false;
  std::array<SumRange, 2> faint{};
};

/// The largest boxcar of one level, and the largest that is faint and has quiet ones half a width to either side.
struct WideSums {
  float strongest = 0;
  float isolated = 0;
};

struct Kernels {
  const char* target = nullptr;
  std::size_t lanes = 0;
  /// The largest butterfly that suits the registers.
  std::size_t max_radix = 0;

  /// factor[i] = exp(-2 pi i phase(coordinates[i])).
  void (*unwind)(Phase phase, Layout layout, std::span<const double> coordinates, float* factor) = nullptr;
  /// Interleaved. There must be a `product`.
  void (*multiply)(Operands operands, std::size_t points) = nullptr;

  /// Point i of `split` is values[order[i]]. `order` may start anywhere.
  void (*gather_split)(const Iq* values, std::span<const std::uint32_t> order, float* split) = nullptr;
  /// The same, faster, for the order of a fused transform of at least lanes^3 points.
  void (*transpose_split)(const Iq* values, std::span<const std::uint32_t> order, Direction direction,
                          float* split) = nullptr;
  /// Split. Multiplies, and does all but the last stage of the transform. Uses `operands` as its cursor.
  void (*fused_transform)(const FusedShape& shape, Operands& operands, float* tile) = nullptr;

  ConditioningKernels conditioning{};

  RowKernels (*row_kernels)(std::size_t radix, Layout layout) = nullptr;
  /// Of the widths above 1, with the very sums that PeakFinder makes. `row` may have any size, and `sums` is scratch
  /// of half that.
  bool (*any_wide_boxcar_passes)(std::span<const float> row, std::span<const Boxcar> boxcars, float* sums) = nullptr;
  PeakFinder<float>::Sieve sieve = nullptr;

  /// Returns the largest sum.
  float (*sum_line)(const Line& line, std::size_t bins, float* sums) = nullptr;
  /// Adds up each run of four `sums`, and may write zeros in the vector after the last. Returns the largest boxcars of
  /// 2 and of 4 that start in `bins`, a multiple of 32.
  std::array<float, 2> (*sum_runs)(const float* sums, std::size_t bins, float* run_sums) = nullptr;
  /// The next such bin from `first` on, or one past the sieve's bins.
  std::size_t (*sift_line)(const Line& line, const LineSieve& sieve, std::size_t first) = nullptr;
  /// A boxcar is two neighbouring `halves`, which have zeros for 3 places before them and 48 after. Those that start at
  /// even places go to `wider`.
  WideSums (*widen_line)(std::span<const float> halves, SumRange faint, float quiet, float* wider) = nullptr;

  TreeKernels tree{};
  /// See FilterTile.
  void (*filter_tile)(const float* blocks, std::span<const float> taps, std::size_t count, float* powers) = nullptr;
};

/// Those that this processor can run, fastest first.
std::vector<const Kernels*> supported_kernels();

}  // namespace dechirp::simd
