#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels/opencl/device.hpp"
#include "kernels/opencl/library_fft.hpp"
#include "kernels/operations/period_bank.hpp"

namespace dechirp::opencl {

/// All the kernels of a PeriodBank but those of its planes and trees.
cl::Program build_period_kernels(const Device& device);

/// The cells of a span that have come, in a store whose rows are rings.
struct StoredSpan {
  cl_mem store = nullptr;
  std::uint32_t length = 0;
  std::uint32_t first = 0;
  std::uint32_t cells = 0;
};

/// Scores a span's trial periods, a batch of series at a time. The bank must outlive it.
class DevicePeriodSearch {
 public:
  DevicePeriodSearch(Device& device, const cl::Program& program, const PeriodBank& bank);

  void enqueue(const StoredSpan& span, const StoreJob& job, float leniency, const cl::Buffer& scores);
  /// For each of `series`, sums `parts` parts from those after the last one's. Rows of `sums` are `stride` apart.
  void gather(Kernel& kernel, const StoredSpan& span, std::uint32_t first_part, std::uint32_t parts,
              std::uint32_t series, std::uint32_t cells, std::uint32_t stride, const cl::Buffer& sums) const;

 private:
  struct Batch {
    std::uint32_t first_trial = 0;
    std::uint32_t series = 0;
    float leniency = 1;
    cl_mem scores = nullptr;
  };
  /// One scale of the cleaning, or one level of the folds, in each series' row of `series_`.
  struct Scale {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  void clean(const Batch& batch);
  void whiten(const Batch& batch);
  void fold(const Batch& batch);
  void fold_rung(const Batch& batch, const FoldRung& rung, std::uint32_t first_fold, Scale level);

  const PeriodBank& bank_;
  std::vector<Scale> scales_;
  std::uint32_t stride_;
  std::uint32_t batch_;
  std::uint32_t blocks_ = 0;
  std::size_t fold_room_ = 0;
  cl::Buffer parts_;
  cl::Buffer series_;
  /// Laid out like the centres that follow the cells in `series_`.
  cl::Buffer spreads_;
  cl::Buffer deviations_;
  cl::Buffer spectra_;
  cl::Buffer powers_;
  cl::Buffer edges_;
  cl::Buffer gains_;
  cl::Buffer stages_;
  cl::Buffer folds_;
  std::array<cl::Buffer, 2> rows_;
  LibraryFft fft_;
  Kernel gather_, centre_blocks_, measure_deviation_, clean_cells_, measure_gains_, whiten_, sum_harmonics_;
  Kernel take_real_, halve_, merge_rows_, search_rows_;
};

}  // namespace dechirp::opencl
