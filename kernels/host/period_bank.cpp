#include <algorithm>
#include <deque>
#include <limits>
#include <utility>

#include "kernels/host/chain.hpp"
#include "kernels/host/outliers.hpp"
#include "kernels/host/period_search.hpp"
#include "kernels/host/period_sieve.hpp"
#include "kernels/host/running_baseline.hpp"

namespace dechirp {
namespace {

class HostPeriodBank final : public HostChain {
 public:
  explicit HostPeriodBank(const HostChainSetup& setup)
      : plan_(setup.bank),
        bank_(plan_.chain_of<PeriodBank>()),
        plane_bank_(bank_.plane_bank(plan_.max_frames)),
        lines_(plane_bank_.chain_of<LineBank>()),
        spectra_(setup.spectra),
        length_(bank_.store_length(plan_.max_frames)),
        store_(length_ * bank_.stored_rows),
        fft_(bank_.points),
        shares_(bank_.rungs.empty() ? 1 : std::clamp<std::size_t>(setup.threads / bank_.trial_count, 1, kMostShares)) {
    for (std::uint32_t branch = 0; bank_.has_planes() && branch < spectra_.size(); ++branch) {
      cells_.emplace_back(std::size_t{plan_.max_frames} * lines_.cells, lines_.channels);
      planes_.emplace_back(lines_, branch, plan_.max_frames, cells_.back());
    }
    for (std::size_t thread = 0; thread < setup.threads; ++thread)
      workers_.push_back({{lines_.trees, setup.loops.tree}, {bank_, fft_, setup.loops.periods}});
    for (std::uint32_t row = 0; const LineTree& tree : lines_.trees) {
      if (!bank_.has_planes()) break;
      row += stored_.emplace_back(StoredTree{row, stored_extras(tree, lines_.channels)}).extras.size();
    }
    for (Slot& slot : slots_) slot.scores.resize(bank_.score_count);
  }

  void accept(std::size_t index, const BankJob& job) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.store = cursor_.advance(plan_, job);
    slot.first_number = std::exchange(frames_given_, frames_given_ + job.frames);
    slot.results = {};
    slot.results.shares.resize(job.frames);
    if (slot.store.look) std::ranges::fill(slot.scores, 0U);
  }

  [[nodiscard]] std::size_t task_count(std::size_t index, std::size_t step) const override {
    const Slot& slot = slots_[index];
    if (step == kAverage) return slot.job.frames * spectra_.size();
    if (step == kFollow) return slot.job.frames > 0 || slot.job.restart ? planes_.size() : 0;
    if (step == kNormalise) return slot.job.frames * planes_.size();
    if (step == kStore) return stored_.size() * ((slot.job.frames * lines_.cells + kHostStretch - 1) / kHostStretch);
    if (step > kSift || !is_worth_a_look(plan_, slot.store, slot.results)) return 0;
    return step == kSift ? 1 : (slot.store.end_trial - slot.store.first_trial) * shares_;
  }

  void run_task(std::size_t index, std::size_t step, std::size_t task, std::size_t thread) override {
    Slot& slot = slots_[index];
    Worker& worker = workers_[thread];
    const std::size_t branch = task % spectra_.size();
    const auto frame = static_cast<std::uint32_t>(task / spectra_.size());
    if (step == kAverage) average(slot, branch, frame);
    if (step == kFollow) follow(slot, task);
    if (step == kNormalise)
      planes_[branch].normalise(frame, std::int64_t{frame} * lines_.cells, slot.first_number + frame, worker.spectra);
    if (step == kStore) store(slot, task % stored_.size(), task / stored_.size() * kHostStretch, worker);
    if (step == kSearch) search(slot, task, worker);
    if (step == kSift) sift_periods(bank_, slot.job, slot.store, slot.scores, reader(slot), slot.results);
  }

  const ChainResults& results(std::size_t index) override { return slots_[index].results; }

  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = sizeof(float) * store_.size() + workers_.size() * workers_.front().trees.memory_bytes();
    for (std::size_t b = 0; b < planes_.size(); ++b) bytes += planes_[b].memory_bytes() + cells_[b].memory_bytes();
    return bytes;
  }

 private:
  enum Step : std::uint8_t { kAverage, kFollow, kNormalise, kStore, kSearch, kSift };
  /// Threads that share one trial's folds each whiten it for themselves.
  static constexpr std::size_t kMostShares = 4;

  struct Slot {
    BankJob job;
    StoreJob store;
    std::int64_t first_number = 0;
    std::vector<std::uint32_t> scores;
    PeriodResults results;
  };
  struct Worker {
    TreeSearch trees;
    PeriodSearch periods;
    std::vector<float> spectra{};
  };
  struct StoredTree {
    std::uint32_t first_row = 0;
    std::vector<std::uint32_t> extras;
  };

  void average(Slot& slot, std::size_t branch, std::uint32_t frame) {
    const std::int64_t first = first_spectrum(plan_, slot.job) + std::int64_t{frame} * bank_.spectra;
    const std::int64_t cell = std::int64_t{frame} * lines_.cells;
    float* cells =
        planes_.empty() ? store_.data() + (slot.store.first_cell + cell) % length_ : cells_[branch][cell].data();
    const float excised = make_cells(bank_, *spectra_[branch], first, cells);
    if (branch == 0) slot.results.shares[frame].excised = excised;
    if (!planes_.empty()) return planes_[branch].measure(frame, cell);
    const auto valid = std::count_if(cells, cells + lines_.cells, [](float value) { return !std::isnan(value); });
    slot.results.shares[frame].valid = static_cast<float>(valid) / static_cast<float>(lines_.cells);
  }

  void follow(Slot& slot, std::size_t branch) {
    if (slot.job.restart) planes_[branch].restart();
    for (std::uint32_t frame = 0; frame < slot.job.frames; ++frame) {
      const LineFrame report = planes_[branch].follow(frame, first_frame_number(plan_, slot.job) + frame);
      if (branch > 0) continue;
      FrameShares& shares = slot.results.shares[frame];
      shares = {report.valid, std::lerp(shares.excised, 1.0F, report.excised)};
    }
  }

  void store(const Slot& slot, std::size_t tree, std::uint32_t first, Worker& worker) {
    const std::uint32_t cells = std::min(kHostStretch, slot.job.frames * lines_.cells - first);
    const RowsView plane = planes_[lines_.trees[tree].branch].view(0, slot.first_number * lines_.cells + first);
    const RowsView from = worker.trees.sum_parts(tree, cells, plane);
    for (std::size_t row = 0; row < stored_[tree].extras.size(); ++row) {
      float* ring = store_.data() + (stored_[tree].first_row + row) * length_;
      // Both rings are whole blocks long, and a stretch starts on one.
      for (std::uint32_t i = 0; i < cells; i += kRobustBlock) {
        std::copy_n(from.cells + row * from.stride + (from.first + i) % from.length + stored_[tree].extras[row],
                    kRobustBlock, ring + (slot.store.first_cell + first + i) % length_);
      }
    }
  }

  [[nodiscard]] PartReader reader(const Slot& slot) const {
    return [this, start = slot.store.span_first_cell](std::span<const StoredPart> parts, std::span<float> sums) {
      std::ranges::fill(sums, 0.0F);
      for (const StoredPart& part : parts) {
        const float* ring = store_.data() + part.row * length_;
        for (std::size_t cell = part.delay; cell < sums.size();) {
          const std::size_t place = (start + cell - part.delay) % length_;
          const std::size_t count = std::min(sums.size() - cell, length_ - place);
          std::transform(ring + place, ring + place + count, &sums[cell], &sums[cell], std::plus{});
          cell += count;
        }
      }
      if (bank_.has_planes()) std::ranges::replace(sums, 0.0F, std::numeric_limits<float>::quiet_NaN());
    };
  }

  void search(Slot& slot, std::size_t task, Worker& worker) {
    const auto trial = static_cast<std::uint32_t>(slot.store.first_trial + task / shares_);
    const std::span<float> series = worker.periods.series();
    const std::size_t seen = std::size_t{slot.store.look.value().frames} * lines_.cells;
    reader(slot)(bank_.parts_of(trial), series.first(seen));
    std::ranges::fill(series.subspan(seen), std::numeric_limits<float>::quiet_NaN());
    worker.periods.search({trial, static_cast<std::uint32_t>(task % shares_), shares_, leniency_of(slot.job)},
                          slot.scores);
  }

  const BankPlan& plan_;
  const PeriodBank& bank_;
  BankPlan plane_bank_;
  const LineBank& lines_;
  std::vector<const SpectraRing*> spectra_;
  /// For each branch.
  std::deque<SpectraRing> cells_;
  std::deque<BaselinePlanes> planes_;
  std::size_t length_;
  ZeroedFloats store_;
  std::vector<StoredTree> stored_;
  RealFft fft_;
  std::uint32_t shares_;
  std::deque<Worker> workers_;
  std::array<Slot, Backend::kSlots> slots_;
  StoreCursor cursor_;
  std::int64_t frames_given_ = 0;
};

}  // namespace

std::unique_ptr<HostChain> PeriodBank::on_host(const HostChainSetup& setup) const {
  return std::make_unique<HostPeriodBank>(setup);
}

}  // namespace dechirp
