#include "kernels/opencl/peak_search.hpp"

#include "kernels/opencl/validation.hpp"

namespace dechirp::opencl {
namespace {

/// These mirror cl/batch.cl and cl/peaks.cl.
constexpr std::uint32_t kChunk = 32;
struct PeakJob {
  std::uint32_t cells, circular, boxcars, row_peaks, powers_per_cell, trials, measures_backgrounds;
  std::uint32_t first_span, first_trial, first_listed;
  std::uint32_t parity;
  std::uint32_t count_at, overflowed_at, first_peaks_at, first_peaks, peaks_before;
};
static_assert(sizeof(Peak) == 52 && sizeof(Boxcar) == 12 && sizeof(FrameReport) == 32);

constexpr std::size_t kGroupsPerUnit = 4;
constexpr std::size_t kMostPinnedBytes = 16 << 20;

/// By level. They are a little low, since the boxcar test adds in another order than the peak rule.
std::vector<float> thresholds_by_level(std::span<const Boxcar> boxcars) {
  std::vector<float> thresholds(kMaxWidthLevels, std::numeric_limits<float>::infinity());
  for (const Boxcar& boxcar : boxcars) {
    thresholds[std::countr_zero(boxcar.width)] = boxcar.threshold * (boxcar.width <= kChunk ? 1 : 0.9999F);
  }
  return thresholds;
}

}  // namespace

PeakSearch::PeakSearch(Device& device, const BankPlan& bank, const Task& task, std::size_t max_rows,
                       bool variant_tests_boxcars, SummaryLayout& layout)
    : bank_(bank),
      task_(task),
      needs_boxcar_test_(task.width_levels > 1 && !variant_tests_boxcars),
      max_groups_(std::min(max_rows, kGroupsPerUnit * device.info().compute_units)),
      count_at_(layout.reserve<std::uint32_t>(1)),
      overflowed_(layout, bank.max_spans()),
      first_peaks_(layout.peaks_per_bank()),
      first_peaks_at_(layout.reserve<Peak>(first_peaks_)),
      most_peaks_(std::size_t{bank.max_spans()} * bank.span_rows() * bank.row_peaks),
      test_narrow_boxcars_(device.kernel("test_narrow_boxcars")),
      test_wide_boxcars_(device.kernel("test_wide_boxcars")),
      find_peaks_(device.kernel("find_peaks")),
      own_{device.upload(thresholds_by_level(bank.boxcars)), device.upload(bank.boxcars)},
      rows_(device.allocate<float>(max_rows * bank.cells)),
      row_list_(device.filled(1 + max_rows, cl_uint2{})),
      chunk_sums_(device.allocate<float>(needs_boxcar_test_ ? max_rows * bank.cells / kChunk : 0)),
      block_sums_(device.allocate<float>(bank.boxcars.back().width > 2 ? max_groups_ * bank.cells : 0)) {
  for (Slot& slot : slots_) slot.peaks = device.allocate<Peak>(most_peaks_);
  const std::size_t bytes = most_peaks_ * sizeof(Peak);
  all_peaks_ = bytes <= kMostPinnedBytes ? device.pinned(bytes) : device.pageable(bytes);
}

void PeakSearch::rehearse(const std::shared_ptr<const Rehearsal>& rehearsal) {
  rehearsing_ = rehearsal != nullptr;
  if (!rehearsing_ || std::exchange(last_rehearsal_, rehearsal) == rehearsal) return;
  const auto copy = [context = own_.boxcars.getInfo<CL_MEM_CONTEXT>()](auto values) {
    return cl::Buffer(context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof values.front(), values.data());
  };
  rehearsed_ = {copy(thresholds_by_level(rehearsal->boxcars)), copy(rehearsal->boxcars)};
}

void PeakSearch::enqueue(KernelVariant& variant, Batch batch, Operands operands, std::size_t first_row,
                         std::size_t slot, const cl::Buffer& summary) {
  batch.parity = parity_;
  operands.thresholds = thresholds().levels();
  operands.results = rows_();
  operands.row_list = row_list_();
  variant.enqueue(batch, operands);
  if (needs_boxcar_test_) test_boxcars(batch, operands.wanted);
  const std::uint32_t trials = bank_.trial_count();
  const PeakJob job{.cells = bank_.cells,
                    .circular = bank_.circular,
                    .boxcars = static_cast<std::uint32_t>(bank_.boxcars.size()),
                    .row_peaks = bank_.row_peaks,
                    .powers_per_cell = task_.terms,
                    .trials = trials,
                    .measures_backgrounds = bank_.measures_backgrounds(),
                    .first_span = static_cast<std::uint32_t>(first_row / trials),
                    .first_trial = static_cast<std::uint32_t>(first_row % trials),
                    .first_listed = batch.first_listed,
                    .parity = parity_,
                    .count_at = count_at_,
                    .overflowed_at = overflowed_.first_word(),
                    .first_peaks_at = first_peaks_at_,
                    .first_peaks = first_peaks_,
                    .peaks_before = slots_[slot].peaks_before};
  find_peaks_({std::min(max_groups_, batch.rows())}, job, rows_, row_list_, thresholds().boxcars, block_sums_, summary,
              slots_[slot].peaks, operands.wanted);
  parity_ ^= 1;
}

void PeakSearch::test_boxcars(const Batch& batch, cl_mem wanted) {
  const std::size_t rows = batch.rows();
  const std::uint32_t chunks = bank_.cells / kChunk;
  const auto groups = static_cast<std::uint32_t>(divide_up(chunks, kGroupSize));
  test_narrow_boxcars_({rows * groups}, rows_, chunks, groups, thresholds().levels, chunk_sums_, row_list_, parity_,
                       wanted, batch.first_listed);
  if (bank_.boxcars.back().width > kChunk) {
    test_wide_boxcars_({rows * groups}, chunk_sums_, chunks, groups, thresholds().levels, task_.width_levels, row_list_,
                       parity_, wanted, batch.first_listed);
  }
}

bool PeakSearch::read_more(std::size_t slot, const std::byte* summary, const cl::CommandQueue& queue, cl::Event& done) {
  const std::uint32_t count = peak_count(slot, summary);
  if (count > most_peaks_) reject_results(bank_, "more peaks than it has room for");
  if (count <= first_peaks_) return false;
  queue.enqueueReadBuffer(slots_[slot].peaks, CL_FALSE, 0, count * sizeof(Peak), all_peaks_.get(), nullptr, &done);
  return true;
}

std::span<const Peak> PeakSearch::take(std::size_t slot, const std::byte* summary) {
  const std::uint32_t count = peak_count(slot, summary);
  slots_[slot].peaks_before += count;
  return count <= first_peaks_ ? summary_values<Peak>(summary, first_peaks_at_, count)
                               : summary_values<Peak>(all_peaks_.get(), 0, count);
}

}  // namespace dechirp::opencl
