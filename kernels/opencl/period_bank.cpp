#include "kernels/opencl/period_bank.hpp"

#include <cmath>
#include <future>

#include "kernels/host/period_sieve.hpp"
#include "kernels/opencl/line_bank.hpp"
#include "kernels/opencl/period_search.hpp"
#include "kernels/opencl/summary.hpp"
#include "kernels/opencl/validation.hpp"

namespace dechirp::opencl {
namespace {

/// These mirror cl/outliers.cl and cl/series.cl.
struct CellJob {
  std::uint32_t ring_spectra, ring_channels, first_spectrum, first_channel;
  std::uint32_t channels, average, cells, frames, seed;
};
struct StoredRow {
  std::uint32_t from, extra, to;
};
struct KeepJob {
  std::uint32_t stride, length, place, cells, first_row, store_length, store_place;
};

/// A job's summary is that of its planes, and then for each frame the shares that `make_cells` gives.
class DevicePeriodBank final : public DeviceChain {
 public:
  explicit DevicePeriodBank(const DeviceChainSetup& setup)
      : plan_(setup.bank),
        bank_(plan_.chain_of<PeriodBank>()),
        plane_bank_(bank_.plane_bank(plan_.max_frames)),
        device_(setup.device),
        spectra_(setup.spectra),
        length_(bank_.store_length(plan_.max_frames)),
        shares_word_(kFirstFrameWord + plan_.max_frames * spectra_.size() * sizeof(LineFrame) / sizeof(float)),
        store_(device_.allocate<float>(std::size_t{length_} * bank_.stored_rows)),
        program_(build_period_kernels(device_)),
        search_(device_, program_, bank_),
        sift_queue_(device_.context(), device_.handle()),
        sift_gather_(setup.device.kernel(program_, "gather_series", sift_queue_)),
        sifted_(device_.allocate<float>(bank_.span_cells())) {
    const std::uint32_t cells = plan_.max_frames * bank_.lines.cells;
    for (std::size_t b = 0; b < spectra_.size(); ++b)
      cells_.push_back(
          {device_.allocate<float>(std::size_t{cells} * bank_.lines.channels), cells, bank_.lines.channels});
    usable_ = device_.upload(bank_.lines.usable);
    centres_ = device_.allocate<cl_float2>(std::size_t{plan_.max_frames} * bank_.lines.channels);
    commons_ = device_.allocate<cl_float2>(cells);
    if (bank_.has_planes()) make_planes(setup.input);
    list_rows();
    for (Slot& slot : slots_) {
      slot.summary = device_.filled(summary_words(), 0.0F);
      slot.host_summary = device_.pinned(summary_words() * sizeof(float));
      slot.scores = device_.allocate<std::uint32_t>(bank_.score_count);
      slot.host_scores = device_.pinned(bank_.score_count * sizeof(std::uint32_t));
    }
  }

  void enqueue(const BankJob& job, std::size_t index) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.store = cursor_.advance(plan_, job);
    // The first branch goes last, since the shares are its.
    for (std::size_t branch = spectra_.size(); job.frames > 0 && branch-- > 0;) make_cells(slot, branch);
    if (planes_) {
      planes_->enqueue({.restart = job.restart, .frames = job.frames}, first_frame_number(plan_, job), slot.summary,
                       [&](const PlaneStretch& plane) {
                         trees_->enqueue_parts(plane,
                                               [&](const Forest&, const PlaneStretch& parts) { keep(slot, parts); });
                       });
    } else if (job.frames > 0) {
      keep(slot, {.cells = job.frames * bank_.lines.cells, .rows = cells_[0].values(), .length = cells_[0].spectra});
    }
    if (!slot.store.look) return;
    device_.queue().enqueueFillBuffer(slot.scores, std::uint32_t{0}, 0, bank_.score_count * sizeof(std::uint32_t));
    search_.enqueue(span_of(slot), slot.store, leniency_of(job), slot.scores);
  }

  void read(std::size_t index, const cl::CommandQueue& queue) override {
    const Slot& slot = slots_[index];
    if (slot.job.frames == 0) return;
    queue.enqueueReadBuffer(slot.summary, CL_FALSE, 0, summary_words() * sizeof(float), slot.host_summary.get());
    if (!slot.store.look) return;
    queue.enqueueReadBuffer(slot.scores, CL_FALSE, 0, bank_.score_count * sizeof(std::uint32_t),
                            slot.host_scores.get());
  }

  /// Sifting reads series from the device, and may take seconds, so it has a thread and a queue of its own. Other
  /// chains may read more too, and `done` is then the last one's, so this waits for any that came before.
  bool read_more_peaks(std::size_t index, const cl::CommandQueue& queue, cl::Event& done) override {
    const Slot& slot = slots_[index];
    take_shares(slot);
    if (!is_worth_a_look(plan_, slot.store, results_)) return false;
    const auto scores = summary_values<std::uint32_t>(slot.host_scores.get(), 0, bank_.score_count);
    const auto is_wrong = [&](std::uint32_t word) { return PeriodScore::unpack(word).trial >= bank_.trial_count; };
    if (std::ranges::any_of(scores, is_wrong)) reject_results(plan_, "a score of a trial that it does not have");
    queue.flush();
    cl::UserEvent sifted(device_.context());
    sifting_ = std::async(std::launch::async, [this, &slot, scores, sifted, before = done]() mutable {
      const std::unique_ptr<cl::UserEvent, void (*)(cl::UserEvent*)> ender(
          &sifted, [](cl::UserEvent* event) { clSetUserEventStatus((*event)(), CL_COMPLETE); });
      before.wait();
      sift_periods(bank_, slot.job, slot.store, scores, reader(slot), results_);
    });
    done = sifted;
    return true;
  }

  const ChainResults& take(std::size_t /*slot*/) override {
    if (sifting_.valid()) sifting_.get();
    return results_;
  }

 private:
  struct Slot {
    BankJob job;
    StoreJob store;
    cl::Buffer summary;
    cl::Buffer scores;
    HostMemory host_summary;
    HostMemory host_scores;
  };

  [[nodiscard]] std::size_t summary_words() const { return shares_word_ + 2 * plan_.max_frames; }
  [[nodiscard]] StoredSpan span_of(const Slot& slot) const {
    return {store_(), length_, slot.store.span_first_cell, slot.store.look.value().frames * bank_.lines.cells};
  }

  void make_planes(const InputPlan& input) {
    std::vector<const DeviceSpectra*> cells;
    cells.reserve(cells_.size());
    for (const DeviceSpectra& branch : cells_) cells.push_back(&branch);
    const auto& lines = plane_bank_.chain_of<LineBank>();
    planes_ =
        make_plane_maker(std::get<RunningBaseline>(lines.plane), {device_, input, plane_bank_, cells, no_voltages_});
    trees_.emplace(device_, lines, plan_.max_frames);
  }

  /// A branch's trees are neighbours. Their partial sums follow one another, unless they all read the plane itself.
  void list_rows() {
    std::vector<StoredRow> rows;
    first_rows_.assign(spectra_.size() + 1, 0);
    for (std::uint32_t from = 0; const LineTree& tree : bank_.lines.trees) {
      if (tree.stages.size() == 1 || first_rows_[tree.branch] == rows.size()) from = 0;
      for (const std::uint32_t extra : stored_extras(tree, bank_.lines.channels))
        rows.push_back({from++, extra, static_cast<std::uint32_t>(rows.size())});
      std::fill(first_rows_.begin() + tree.branch + 1, first_rows_.end(), rows.size());
    }
    rows_ = device_.upload(rows);
  }

  void make_cells(const Slot& slot, std::size_t branch) {
    const DeviceSpectra& ring = *spectra_[branch];
    const LineBank& lines = bank_.lines;
    const std::int64_t first = first_spectrum(plan_, slot.job);
    const CellJob job{ring.spectra,        ring.channels,   ring.place_of(first),
                      lines.first_channel, lines.channels,  bank_.average,
                      lines.cells,         slot.job.frames, static_cast<std::uint32_t>(first)};
    const cl::Buffer& cells = cells_[branch].values;
    const std::size_t count = std::size_t{job.frames} * job.cells;
    average_spectra_({divide_up(count * job.channels, kGroupSize)}, job, ring.values, cells);
    if (!bank_.has_planes()) return count_valid_({job.frames}, job, cells, shares_word_, slot.summary);
    if (!bank_.excises) return;
    centre_channels_({divide_up(job.channels, kGroupSize), job.frames}, job, usable_, cells, centres_);
    limit_spectra_({count / (kGroupSize / 32)}, job, centres_, cells, commons_);
    judge_commons_({job.frames}, job, commons_, shares_word_, slot.summary);
    remove_commons_({divide_up(count * job.channels, kGroupSize)}, job, centres_, commons_, cells);
  }

  void keep(const Slot& slot, const PlaneStretch& parts) {
    const KeepJob job{parts.stride,
                      parts.length,
                      parts.place,
                      parts.cells,
                      first_rows_[parts.branch],
                      length_,
                      (slot.store.first_cell + parts.first) % length_};
    keep_rows_({first_rows_[parts.branch + 1] - job.first_row, divide_up(parts.cells, kGroupSize)}, job, rows_,
               parts.rows, store_);
  }

  void take_shares(const Slot& slot) {
    const std::byte* summary = slot.host_summary.get();
    const auto own = summary_values<FrameShares>(summary, shares_word_, slot.job.frames);
    const auto planes = summary_values<LineFrame>(summary, kFirstFrameWord, own.size() * spectra_.size());
    results_ = {};
    for (std::size_t frame = 0; frame < own.size(); ++frame) {
      const LineFrame& plane = planes[frame * spectra_.size()];
      const FrameShares shares =
          planes_ ? FrameShares{plane.valid, std::lerp(own[frame].excised, 1.0F, plane.excised)} : own[frame];
      if (!(shares.valid >= 0 && shares.excised >= 0 && std::isfinite(shares.valid + shares.excised)))
        reject_results(plan_, "an impossible report of a frame");
      results_.shares.push_back(shares);
    }
  }

  [[nodiscard]] PartReader reader(const Slot& slot) {
    return [this, span = span_of(slot)](std::span<const StoredPart> parts, std::span<float> sums) {
      search_.gather(sift_gather_, span, parts.data() - bank_.parts.data(), parts.size(), 1, sums.size(), 0, sifted_);
      sift_queue_.enqueueReadBuffer(sifted_, CL_TRUE, 0, sums.size_bytes(), sums.data());
    };
  }

  const BankPlan& plan_;
  const PeriodBank& bank_;
  BankPlan plane_bank_;
  Device& device_;
  std::vector<const DeviceSpectra*> spectra_;
  std::uint32_t length_;
  std::uint32_t shares_word_;
  cl::Buffer store_;
  cl::Program program_;
  DevicePeriodSearch search_;
  cl::CommandQueue sift_queue_;
  Kernel sift_gather_;
  cl::Buffer sifted_;
  /// For each branch: a job's cells, and where its rows start in `rows_`.
  std::vector<DeviceSpectra> cells_;
  std::vector<std::uint32_t> first_rows_;
  cl::Buffer rows_;
  cl::Buffer usable_;
  cl::Buffer centres_;
  cl::Buffer commons_;
  Ring no_voltages_{};
  std::unique_ptr<PlaneMaker> planes_;
  std::optional<DeviceTreeSearch> trees_;
  Kernel average_spectra_ = device_.kernel(program_, "average_spectra");
  Kernel count_valid_ = device_.kernel(program_, "count_valid");
  Kernel centre_channels_ = device_.kernel(program_, "centre_channels");
  Kernel limit_spectra_ = device_.kernel(program_, "limit_spectra");
  Kernel judge_commons_ = device_.kernel(program_, "judge_commons");
  Kernel remove_commons_ = device_.kernel(program_, "remove_commons");
  Kernel keep_rows_ = device_.kernel(program_, "keep_rows");
  std::array<Slot, Backend::kSlots> slots_;
  StoreCursor cursor_;
  PeriodResults results_;
  /// Last, so that its thread ends before anything that it uses.
  std::future<void> sifting_;
};

}  // namespace

std::unique_ptr<DeviceChain> make_device_period_bank(const DeviceChainSetup& setup) {
  return std::make_unique<DevicePeriodBank>(setup);
}

}  // namespace dechirp::opencl
