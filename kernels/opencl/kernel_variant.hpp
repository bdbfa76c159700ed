#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "kernels/opencl/device.hpp"
#include "kernels/opencl/library_fft.hpp"

namespace dechirp::opencl {

/// Widths go up to the longest row, of 2^24 cells.
inline constexpr std::size_t kMaxWidthLevels = 25;
/// The second dimension of a launch may be no larger on some GPUs.
inline constexpr std::size_t kMaxGridRows = 65535;

/// What points are multiplied by before their transform. Mirrors cl/trials.cl.
enum class Factor { plain, quadratic, phase_steps, phase_list, responses };

/// What a variant's kernels are compiled for.
struct Task {
  Factor factor = Factor::plain;
  std::uint32_t cells = 0;
  /// The transforms that a row sums.
  std::uint32_t terms = 1;
  /// The widest boxcar has 2^(width_levels - 1) cells.
  std::uint32_t width_levels = 1;
  bool windowed = false;
  /// Quadratic phases have a shift as well as a rate.
  bool shifted = false;
  /// Its launches take their rows from a list on the device.
  bool listed = false;
};

Defines defines_of(const Task& task, std::uint32_t length);

/// The rows of one launch, as [source][factor]. A source is the frames that a row sums, as [frame][channel], and the
/// second index says which factor multiplies them. Mirrors cl/batch.cl.
struct Batch {
  std::uint32_t first_source = 0;
  std::uint32_t sources = 1;
  std::uint32_t first_factor = 0;
  std::uint32_t factors = 1;
  std::uint32_t channels = 1;
  std::uint32_t integrate = 1;
  std::uint32_t hop = 0;
  /// Where the batch goes in the results.
  std::uint32_t first_row = 0;
  /// Writes the rows below threshold too.
  std::uint32_t keep_rows = 0;
  /// Which of the row list's two counts to use: 0 or 1.
  std::uint32_t parity = 0;
  /// For a listed task: one source with room for `factors` rows, which are those of the list from here on.
  std::uint32_t first_listed = 0;

  [[nodiscard]] std::size_t rows() const { return std::size_t{sources} * factors; }
  [[nodiscard]] std::size_t transforms() const { return rows() * channels * integrate; }
};

/// The buffers of a launch, which it does not own. Those that the task does not need may be null.
struct Operands {
  cl_mem frames = nullptr;
  cl_mem table = nullptr;
  cl_mem window = nullptr;
  cl_mem thresholds = nullptr;
  cl_mem results = nullptr;
  cl_mem row_list = nullptr;
  /// For a listed task: the count of rows, and then the source and factor of each.
  cl_mem wanted = nullptr;
};

/// One way to multiply, transform and square. It writes at least the rows above threshold, and lists them; or, for
/// Factor::plain, the transforms themselves.
class KernelVariant {
 public:
  struct Traits {
    std::string method;
    /// The most in one batch.
    std::size_t max_transforms = std::numeric_limits<std::uint32_t>::max();
    /// Otherwise it tests single cells only, and writes every row if there are wider boxcars.
    bool tests_boxcars = false;
    /// Frames and tables hold their even points, then their odd ones.
    bool even_first = false;
    /// Real and imaginary parts take turns in local memory.
    bool split_tile = false;
  };

  virtual ~KernelVariant() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  virtual void enqueue(const Batch& batch, const Operands& operands) = 0;
  /// For Factor::plain: transforms the first `count` frames of `in`, to those of `out` from `first_out`.
  void transform(const cl::Buffer& in, std::size_t count, const cl::Buffer& out, std::size_t first_out);

 protected:
  explicit KernelVariant(Traits traits) : traits_(std::move(traits)) {}

 private:
  Traits traits_;
};

/// Where a point of a frame is stored.
constexpr std::size_t stored_at(std::size_t point, std::size_t length, bool even_first) {
  return even_first ? point % 2 * (length / 2) + point / 2 : point;
}

/// Makes the variants of one bank, which share its work buffer and its library plan. It must outlive them.
class VariantMaker {
 public:
  /// No batch has more than `most_transforms`, and no row more than `most_terms`.
  VariantMaker(Device& device, std::uint32_t length, std::size_t most_transforms, std::size_t most_terms);

  /// The fastest variant that builds and gives right answers. Throws BackendError, with each one's fault, if none does.
  std::unique_ptr<KernelVariant> make(const Task& task);

 private:
  const cl::Buffer& work();
  LibraryFft& library();
  void check(KernelVariant& variant, const Task& task) const;
  [[nodiscard]] std::size_t race(std::span<const std::unique_ptr<KernelVariant>> rivals, const Task& task) const;

  Device& device_;
  std::uint32_t length_;
  std::size_t work_transforms_;
  cl::Buffer work_;
  std::unique_ptr<LibraryFft> library_;
};

}  // namespace dechirp::opencl
