#include <algorithm>
#include <array>
#include <deque>

#include "kernels/host/line_bank.hpp"
#include "kernels/host/smooth_bandpass.hpp"

namespace dechirp {
namespace {

/// Lines that run through frequency, across a frame's spectra. No plane is ever whole: each task makes the section that
/// it searches, so memory is little more than the spectra themselves.
class BandpassBank final : public HostChain {
 public:
  BandpassBank(const SmoothBandpass& plane, const HostChainSetup& setup)
      : plan_(setup.bank),
        lines_(setup.bank.chain_of<LineBank>()),
        tiles_(plane.tiles(lines_.channels)),
        usable_values_(SmoothBandpass::usable_values(lines_)) {
    for (std::uint32_t frame = 0; frame < plan_.max_frames; ++frame)
      frames_.emplace_back(lines_, *setup.spectra.front());
    const std::uint32_t section = SmoothBandpass::host_section(lines_);
    std::size_t longest = 0;
    for (std::uint32_t level = 0; level < lines_.levels(); ++level) {
      const std::uint32_t cells = lines_.cells >> level;
      const std::uint32_t reach = lines_.reach(0, level);
      for (std::uint32_t first = 0; reach > 0 && first < cells; first += section)
        sections_.push_back({level, first, std::min(section, cells - first), reach});
      longest = std::max<std::size_t>(longest, reach + std::min(section, cells));
    }
    // Rows start on different sets of the cache.
    stride_ = (((longest + kRowSlack) / 16 + 1) | 1U) * 16;
    for (std::size_t thread = 0; thread < setup.threads; ++thread)
      workers_.push_back({{lines_.trees, setup.loops.tree}, ZeroedFloats(stride_ * lines_.spectra)});
    for (Slot& slot : slots_) slot.peaks.resize(setup.threads);
  }

  void accept(std::size_t index, const BankJob& job) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.sums.resize(std::size_t{job.frames} * tiles_);
    for (std::vector<LinePeak>& peaks : slot.peaks) peaks.clear();
  }

  [[nodiscard]] std::size_t task_count(std::size_t index, std::size_t step) const override {
    return slots_[index].job.frames * (step == kMeasure ? tiles_ : step == kSearch ? sections_.size() : 0);
  }

  void run_task(std::size_t index, std::size_t step, std::size_t task, std::size_t thread) override {
    Slot& slot = slots_[index];
    if (step == kSearch) return search(slot, task / sections_.size(), sections_[task % sections_.size()], thread);
    const auto frame = static_cast<std::uint32_t>(task / tiles_);
    slot.sums[task] = frames_[frame].measure(start_of(slot, frame), task % tiles_, workers_[thread].scratch);
  }

  const LineResults& results(std::size_t index) override {
    Slot& slot = slots_[index];
    slot.frames.clear();
    for (std::size_t first = 0; first < slot.sums.size(); first += tiles_)
      slot.frames.push_back(SmoothBandpass::summarise(usable_values_, {&slot.sums[first], tiles_}));
    std::vector<LinePeak>& all = slot.peaks.front();
    for (std::vector<LinePeak>& more : std::span(slot.peaks).subspan(1))
      all.insert(all.end(), more.begin(), more.end());
    slot.results.set_frames(slot.frames, 1);
    slot.results.peaks = all;
    slot.results.monitors.resize(lines_.trees.size());
    return slot.results;
  }

  [[nodiscard]] std::size_t memory_bytes() const override {
    const Worker& worker = workers_.front();
    return workers_.size() * (worker.trees.memory_bytes() + sizeof(float) * worker.plane.size()) +
           frames_.size() * frames_.front().memory_bytes();
  }

 private:
  /// The rows that one sum reads then stay in the first-level cache for the next.
  static constexpr std::uint32_t kStretch = kHostStretch / 2;

  enum Step : std::uint8_t { kMeasure, kSearch };

  /// Cells of one level's plane, and how many its trees read before them.
  struct Section {
    std::uint32_t level = 0;
    std::uint32_t first = 0;
    std::uint32_t cells = 0;
    std::uint32_t reach = 0;
  };
  struct Slot {
    BankJob job;
    /// [frame][tile].
    std::vector<TileSums> sums;
    std::vector<LineFrame> frames;
    /// For each thread.
    std::vector<std::vector<LinePeak>> peaks;
    LineResults results;
  };
  struct Worker {
    TreeSearch trees;
    ZeroedFloats plane;
    std::vector<float> scratch{};
  };

  [[nodiscard]] std::int64_t start_of(const Slot& slot, std::uint32_t frame) const {
    return first_spectrum(plan_, slot.job) + std::int64_t{frame} * lines_.spectra;
  }

  void search(Slot& slot, std::uint32_t frame, const Section& section, std::size_t thread) {
    const auto is_searched = [](const TileSums& tile) { return tile.rows > 0; };
    if (std::ranges::none_of(std::span(slot.sums).subspan(std::size_t{frame} * tiles_, tiles_), is_searched)) return;
    Worker& worker = workers_[thread];
    for (std::uint32_t row = 0; row < lines_.spectra; ++row) {
      frames_[frame].normalise(start_of(slot, frame), row, section.level, std::int64_t{section.first} - section.reach,
                               {worker.plane.data() + row * stride_, section.reach + section.cells}, worker.scratch);
    }
    const std::uint32_t frame_cells = lines_.cells >> section.level;
    for (std::uint32_t done = 0; done < section.cells; done += kStretch) {
      const RowsView plane{worker.plane.data(), stride_, static_cast<std::int64_t>(stride_), section.reach + done};
      for (std::uint32_t tree = 0; tree < lines_.trees.size(); ++tree) {
        if (lines_.trees[tree].level != section.level) continue;
        const TreeStretch stretch{tree, frame * frame_cells + section.first + done,
                                  std::min(kStretch, section.cells - done), frame_cells};
        worker.trees.search(stretch, plane, slot.peaks[thread], nullptr, leniency_of(slot.job));
      }
    }
  }

  const BankPlan& plan_;
  const LineBank& lines_;
  std::uint32_t tiles_;
  double usable_values_;
  std::deque<BandpassFrame> frames_;
  std::vector<Section> sections_;
  std::size_t stride_ = 0;
  std::deque<Worker> workers_;
  std::array<Slot, Backend::kSlots> slots_;
};

}  // namespace

std::unique_ptr<HostChain> make_host_line_bank(const SmoothBandpass& plane, const HostChainSetup& setup) {
  return std::make_unique<BandpassBank>(plane, setup);
}

}  // namespace dechirp
