#include "kernels/operations/chirp_fold.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "kernels/host/block_cleaner.hpp"
#include "kernels/host/chain.hpp"

namespace dechirp {
namespace {

class HostChirpFold final : public HostChain {
 public:
  HostChirpFold(const ChirpFold& chain, const HostChainSetup& setup)
      : chain_(chain),
        cleaning_(chain.cleaning),
        loops_(setup.loops.fold),
        voltages_(setup.voltages),
        clean_(chain.inputs, SampleRing<float>(chain.ring_samples(setup.bank.max_frames))) {
    for (const ChirpRate& rate : chain.rates) {
      Plane& plane =
          planes_.emplace_back(Plane{loops_.make_transform(rate), chain.ring_rows(rate, setup.bank.max_frames),
                                     rate.length + ChirpFold::kGroupBins});
      plane.cells.resize(2 * chain.inputs * plane.rows * plane.row_cells);
      longest_ = std::max(longest_, plane.row_cells);
      scratch_points_ = std::max(scratch_points_, plane.transform->scratch_points());
    }
    workers_.reserve(setup.threads);
    for (std::size_t thread = 0; thread < setup.threads; ++thread) {
      workers_.push_back({BlockCleaner(cleaning_), AlignedVector<Iq>(longest_), AlignedVector<Iq>(scratch_points_),
                          AlignedVector<float>(2 * longest_)});
    }
    const std::size_t parts = std::size_t{setup.bank.max_frames} * chain.inputs;
    for (Slot& slot : slots_) {
      slot.spectra.resize(parts * cleaning_.frame_bins());
      slot.floors.resize(parts * cleaning_.frame_floors());
      slot.shares.resize(parts);
      slot.peaks.resize(setup.bank.max_frames);
    }
  }

  void accept(std::size_t index, const BankJob& job) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.stretches.clear();
    if (job.restart) next_sample_.reset();
    if (job.frames == 0) return;
    const std::int64_t samples = std::int64_t{job.frames} * cleaning_.hop();
    slot.forgets = std::exchange(next_sample_, job.first_sample + samples) != job.first_sample;
    for (std::vector<FoldPeak>& peaks : slot.peaks) peaks.clear();
    // The longest transforms go first, so that no thread is left with one at the end.
    for (std::uint32_t r = chain_.rates.size(); r-- > 0;) {
      const ChirpRate& rate = chain_.rates[r];
      const std::int64_t end = rate.first_window(first_clean(job) + samples);
      const std::int64_t step = std::max(kTaskPoints / rate.length, 1U);
      for (std::int64_t first = rate.first_window(first_clean(job)); first < end; first += step)
        slot.stretches.push_back({r, first, std::min(first + step, end)});
    }
  }

  [[nodiscard]] std::size_t task_count(std::size_t index, std::size_t step) const override {
    const Slot& slot = slots_[index];
    if (step == kForget) return slot.job.frames > 0 && slot.forgets ? 1 : 0;
    if (step == kClean) return std::size_t{slot.job.frames} * chain_.inputs;
    return step == kDechirp || step == kFold ? slot.stretches.size() : 0;
  }

  void run_task(std::size_t index, std::size_t step, std::size_t task, std::size_t thread) override {
    Slot& slot = slots_[index];
    if (step == kForget) return forget(first_clean(slot.job));
    if (step == kClean) return clean(slot, task, workers_[thread].cleaner);
    const Stretch& stretch = slot.stretches[task];
    for (std::int64_t window = stretch.first; window < stretch.end; ++window) {
      if (step == kDechirp) dechirp(stretch.rate, window, workers_[thread]);
      for (std::uint16_t f = 0; step == kFold && f < chain_.folds.size(); ++f) {
        if (chain_.folds[f].rate != stretch.rate) continue;
        for (const bool falls : {false, true}) fold(slot, f, falls, window, workers_[thread].pieces);
      }
    }
  }

  const ChainResults& results(std::size_t index) override {
    Slot& slot = slots_[index];
    FoldResults& results = slot.results;
    const std::size_t parts = std::size_t{slot.job.frames} * chain_.inputs;
    results.set_shares(std::span(slot.shares).first(parts), chain_.inputs);
    results.spectra = std::span(slot.spectra).first(parts * cleaning_.frame_bins());
    results.floors = std::span(slot.floors).first(parts * cleaning_.frame_floors());
    results.peaks.clear();
    results.peaks_overflowed = 0;
    for (std::vector<FoldPeak>& peaks : std::span(slot.peaks).first(slot.job.frames)) {
      const std::size_t kept = std::min<std::size_t>(peaks.size(), chain_.frame_peaks());
      if (kept < peaks.size()) {
        std::ranges::sort(peaks, std::greater{},
                          [](const FoldPeak& p) { return std::tuple(p.sum, p.fold, p.falls, p.window, p.bin); });
      }
      results.peaks_overflowed += peaks.size() - kept;
      results.peaks.emplace_back(peaks.data(), kept);
    }
    return results;
  }

  [[nodiscard]] std::size_t memory_bytes() const override {
    std::size_t bytes = clean_.size() * clean_.front().memory_bytes();
    for (const Plane& plane : planes_) bytes += plane.cells.size();
    for (const Slot& slot : slots_) bytes += sizeof(Iq) * slot.spectra.size();
    return bytes +
           workers_.size() * (workers_.front().cleaner.memory_bytes() + sizeof(Iq) * (2 * longest_ + scratch_points_));
  }

 private:
  enum : std::uint8_t { kForget, kClean, kDechirp, kFold };
  static constexpr std::uint32_t kTaskPoints = 1U << 15U;

  /// One rate's latest cells, as [falls][input][window modulo rows][bin].
  struct Plane {
    std::unique_ptr<WindowTransform> transform;
    std::size_t rows;
    std::size_t row_cells;
    AlignedVector<std::uint8_t> cells{};
  };
  struct Worker {
    BlockCleaner cleaner;
    AlignedVector<Iq> window;
    AlignedVector<Iq> scratch;
    AlignedVector<float> powers;
    std::vector<FoldPiece> pieces{};
  };
  /// The windows [first, end) of one rate.
  struct Stretch {
    std::uint32_t rate;
    std::int64_t first;
    std::int64_t end;
  };
  struct Slot {
    BankJob job;
    /// Its frames do not follow those of the job before.
    bool forgets = false;
    std::vector<Stretch> stretches;
    AlignedVector<Iq> spectra;
    std::vector<float> floors;
    std::vector<FrameShares> shares;
    std::vector<std::vector<FoldPeak>> peaks;
    FoldResults results;
  };

  [[nodiscard]] std::int64_t first_clean(const BankJob& job) const { return job.first_sample + cleaning_.lead(); }

  std::uint8_t* row(std::uint32_t rate, bool falls, std::uint32_t input, std::int64_t window) {
    Plane& plane = planes_[rate];
    const std::size_t ring = (falls ? chain_.inputs : 0) + input;
    const auto rows = static_cast<std::int64_t>(plane.rows);
    const std::int64_t rest = window % rows;
    return &plane.cells[(ring * rows + (rest < 0 ? rest + rows : rest)) * plane.row_cells];
  }

  void forget(std::int64_t position) {
    for (Plane& plane : planes_) std::ranges::fill(plane.cells, chain_.silent_cell);
    const std::int64_t longest = std::ranges::max(chain_.rates, {}, &ChirpRate::step).window_samples();
    for (SampleRing<float>& ring : clean_) {
      for (std::int64_t earlier = position - longest; earlier < position; ++earlier) ring[earlier] = {};
    }
  }

  void clean(Slot& slot, std::size_t part, BlockCleaner& cleaner) {
    const std::uint32_t input = part % chain_.inputs;
    const auto offset = static_cast<std::int64_t>(part / chain_.inputs * cleaning_.hop());
    slot.shares[part] =
        cleaner.clean(voltages_(input, slot.job.first_sample + offset, cleaner.spare()),
                      &slot.spectra[part * cleaning_.frame_bins()], &slot.floors[part * cleaning_.frame_floors()]);
    std::int64_t position = first_clean(slot.job) + offset;
    for (std::span<const Iq> rest = cleaner.cleaned(); !rest.empty();) {
      const std::span<Iq> room = clean_[input].stretch(position, rest.size());
      std::ranges::copy(rest.first(room.size()), room.begin());
      rest = rest.subspan(room.size());
      position += std::ssize(room);
    }
  }

  void dechirp(std::uint32_t r, std::int64_t window, Worker& worker) {
    const ChirpRate& rate = chain_.rates[r];
    const std::span<Iq> padded = std::span(worker.window).first(rate.length);
    std::ranges::fill(padded.subspan(rate.window_samples()), Iq{});
    float* const rising = worker.powers.data();
    float* const falling = rising + planes_[r].row_cells;
    for (std::uint32_t input = 0; input < chain_.inputs; ++input) {
      clean_[input].read(rate.window_end(window) - rate.window_samples(), padded.first(rate.window_samples()));
      planes_[r].transform->powers(padded.data(), worker.scratch.data(), rising, falling);
      for (const bool falls : {false, true}) {
        std::uint8_t* cells = row(r, falls, input, window);
        loops_.make_cells(chain_, {falls ? falling : rising, rate.length}, cells);
        std::copy_n(cells, ChirpFold::kGroupBins, cells + rate.length);
      }
    }
  }

  void fold(Slot& slot, std::uint16_t f, bool falls, std::int64_t window, std::vector<FoldPiece>& pieces) {
    const Fold& fold = chain_.folds[f];
    const ChirpRate& rate = chain_.rates[fold.rate];
    pieces.clear();
    for (std::uint32_t input = 0; input < chain_.inputs; ++input) {
      for (std::int64_t p = 0; p < std::ssize(fold.shifts); ++p) {
        FoldPiece& piece = pieces.emplace_back();
        piece.offset = falls ? fold.shifts[p] : rate.length - fold.shifts[p];
        for (std::int64_t chirp = 0; chirp < Fold::kChirps; ++chirp)
          piece.rows[chirp] = row(fold.rate, falls, input, window - chirp * fold.period - p);
      }
    }
    const std::uint16_t least = fold.least_sum(leniency_of(slot.job));
    std::array<std::uint16_t, ChirpFold::kGroupBins> sums{};
    for (std::uint32_t bin = 0; (bin = loops_.next_group(pieces, bin, rate.length, least, sums.data())) < rate.length;
         bin += ChirpFold::kGroupBins) {
      const auto* best = std::ranges::max_element(sums);
      const std::lock_guard lock(peaks_mutex_);
      slot.peaks[(rate.window_end(window) - 1 - first_clean(slot.job)) / cleaning_.hop()].push_back(
          {static_cast<std::uint32_t>(window), bin + static_cast<std::uint32_t>(best - sums.data()), *best, f, falls});
    }
  }

  const ChirpFold& chain_;
  const BlockCleaning& cleaning_;
  FoldLoops loops_;
  decltype(HostChainSetup::voltages) voltages_;
  std::vector<SampleRing<float>> clean_;
  std::vector<Plane> planes_;
  std::size_t longest_ = 0;
  std::size_t scratch_points_ = 0;
  std::vector<Worker> workers_;
  std::array<Slot, Backend::kSlots> slots_;
  std::mutex peaks_mutex_;
  std::optional<std::int64_t> next_sample_;
};

}  // namespace

std::unique_ptr<HostChain> ChirpFold::on_host(const HostChainSetup& setup) const {
  return std::make_unique<HostChirpFold>(*this, setup);
}

}  // namespace dechirp
