#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "kernels/host/line_bank.hpp"
#include "kernels/host/running_baseline.hpp"

namespace dechirp {
namespace {

/// Lines that run through time, across the channels.
class BaselineBank final : public HostChain {
 public:
  explicit BaselineBank(const HostChainSetup& setup) : plan_(setup.bank), lines_(setup.bank.chain_of<LineBank>()) {
    for (const SpectraRing* spectra : setup.spectra)
      branches_.emplace_back(lines_, branches_.size(), plan_.max_frames, *spectra);
    for (std::size_t thread = 0; thread < setup.threads; ++thread)
      workers_.push_back({{lines_.trees, setup.loops.tree}});
    for (Slot& slot : slots_) {
      slot.peaks.resize(setup.threads);
      for (const LineTree& tree : lines_.trees)
        slot.monitors.emplace_back(plan_.max_frames * (lines_.cells >> tree.level));
    }
  }

  void accept(std::size_t index, const BankJob& job) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.first_number = std::exchange(frames_given_, frames_given_ + job.frames);
    slot.frames.resize(job.frames * branches_.size());
    for (std::vector<LinePeak>& peaks : slot.peaks) peaks.clear();
    slot.stretches.clear();
    for (std::uint32_t tree = 0; tree < lines_.trees.size(); ++tree) {
      const std::uint32_t frame_cells = lines_.cells >> lines_.trees[tree].level;
      const std::uint32_t cells = job.frames * frame_cells;
      for (std::uint32_t first = 0; first < cells; first += kHostStretch)
        slot.stretches.push_back({tree, first, std::min(kHostStretch, cells - first), frame_cells});
    }
  }

  [[nodiscard]] std::size_t task_count(std::size_t index, std::size_t step) const override {
    const Slot& slot = slots_[index];
    if (step == kFollow) return slot.job.frames > 0 || slot.job.restart ? branches_.size() : 0;
    if (step > kSearch) return 0;
    return step == kSearch ? slot.stretches.size() : slot.frames.size();
  }

  void run_task(std::size_t index, std::size_t step, std::size_t task, std::size_t thread) override {
    Slot& slot = slots_[index];
    if (step == kSearch) return search(slot, slot.stretches[task], thread);
    BaselinePlanes& branch = branches_[task % branches_.size()];
    const auto frame = static_cast<std::uint32_t>(task / branches_.size());
    const std::int64_t first = first_spectrum(plan_, slot.job) + std::int64_t{frame} * lines_.spectra;
    if (step == kMeasure) return branch.measure(frame, first);
    if (step == kNormalise) {
      slot.frames[task].skewness = branch.normalise(frame, first, slot.first_number + frame, workers_[thread].spectra);
      return;
    }
    if (slot.job.restart) branch.restart();
    for (std::uint32_t f = 0; f < slot.job.frames; ++f)
      slot.frames[f * branches_.size() + task] = branch.follow(f, first_frame_number(plan_, slot.job) + f);
  }

  const LineResults& results(std::size_t index) override {
    Slot& slot = slots_[index];
    std::vector<LinePeak>& all = slot.peaks.front();
    for (std::vector<LinePeak>& more : std::span(slot.peaks).subspan(1))
      all.insert(all.end(), more.begin(), more.end());
    slot.results.set_frames(slot.frames, branches_.size());
    slot.results.peaks = all;
    slot.results.monitors.assign(slot.monitors.begin(), slot.monitors.end());
    return slot.results;
  }

  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = workers_.size() * workers_.front().trees.memory_bytes();
    for (const BaselinePlanes& branch : branches_) bytes += branch.memory_bytes();
    return bytes;
  }

 private:
  enum Step : std::uint8_t { kMeasure, kFollow, kNormalise, kSearch };

  struct Slot {
    BankJob job;
    std::int64_t first_number = 0;
    std::vector<TreeStretch> stretches;
    std::vector<LineFrame> frames;
    /// For each thread, and for each tree.
    std::vector<std::vector<LinePeak>> peaks;
    std::vector<std::vector<float>> monitors;
    LineResults results;
  };
  struct Worker {
    TreeSearch trees;
    std::vector<float> spectra{};
  };

  void search(Slot& slot, const TreeStretch& stretch, std::size_t thread) {
    const LineTree& tree = lines_.trees[stretch.tree];
    const RowsView plane =
        branches_[tree.branch].view(tree.level, slot.first_number * stretch.frame_cells + stretch.first);
    workers_[thread].trees.search(stretch, plane, slot.peaks[thread], &slot.monitors[stretch.tree][stretch.first],
                                  leniency_of(slot.job));
  }

  const BankPlan& plan_;
  const LineBank& lines_;
  std::deque<BaselinePlanes> branches_;
  std::deque<Worker> workers_;
  std::array<Slot, Backend::kSlots> slots_;
  /// The planes have no place for frames that were passed over, since those before them end in missing spectra.
  std::int64_t frames_given_ = 0;
};

}  // namespace

std::unique_ptr<HostChain> make_host_line_bank(const RunningBaseline& /*plane*/, const HostChainSetup& setup) {
  return std::make_unique<BaselineBank>(setup);
}

}  // namespace dechirp
