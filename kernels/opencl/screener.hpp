#pragma once

#include "kernels/opencl/shape.hpp"
#include "kernels/opencl/summary.hpp"
#include "kernels/opencl/trials.hpp"

namespace dechirp::opencl {

/// A bank's screen: from its conditioned frames to the list of rows that its kernel variant is to compute.
class Screener {
 public:
  /// `tables` and `even_first` are those of the bank's own variant. `frames` is overwritten by a start-up check, which
  /// throws BackendError if no kernel passes it. The device and the plan must outlive it.
  /// `scratch` may be overwritten by each job, and is used if it is large enough.
  Screener(Device& device, const BankPlan& bank, const Task& task, const TrialTables& tables, bool even_first,
           const cl::Buffer& frames, cl::Buffer scratch, SummaryLayout& layout);

  /// The count of rows, and then the span and trial of each, in any order.
  [[nodiscard]] const cl::Buffer& wanted() const { return wanted_; }
  /// Screens the first `spans` frames.
  void enqueue(std::uint32_t spans, const cl::Buffer& summary);
  /// Lists these rows of each span instead.
  void list(std::uint32_t spans, std::span<const TrialBlock> trials);
  /// The rows that each span left out.
  SummaryCounts<std::uint32_t>& skipped() { return skipped_; }

 private:
  /// Mirrors cl/segments.cl.
  struct Items {
    std::uint32_t first, count, channels;
  };

  [[nodiscard]] std::string constants() const;
  void build(const std::optional<Shape>& shape);
  void check(std::size_t summary_words);

  Device& device_;
  const BankPlan& bank_;
  const Screen& screen_;
  Task task_;
  bool even_first_;
  TrialTables tables_;
  const cl::Buffer& frames_;
  SummaryCounts<std::uint32_t> skipped_;

  bool keeps_phases_ = false;
  std::uint32_t batch_items_ = 1;
  std::uint32_t lanes_ = 1;
  Kernel segments_;
  Kernel sum_lines_;
  Kernel sum_wide_boxcars_;
  Kernel choose_rows_;
  /// For segments that do not fit on chip.
  std::optional<VariantMaker> variant_maker_;
  std::unique_ptr<KernelVariant> transform_;
  cl::Buffer padded_;
  cl::Buffer spectra_;
  cl::Buffer run_sums_;
  cl::Buffer scores_;
  cl::Buffer wanted_;
};

}  // namespace dechirp::opencl
