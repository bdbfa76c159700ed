#include "kernels/operations/sweep_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/chain.hpp"
#include "kernels/host/fft.hpp"
#include "kernels/host/map_peaks.hpp"

namespace dechirp {
namespace {

class HostSweepMap final : public HostChain {
 public:
  explicit HostSweepMap(const HostChainSetup& setup)
      : bank_(setup.bank),
        map_(bank_.chain_of<SweepMap>()),
        inputs_(setup.input.channels),
        tiles_(in_runs(map_.columns) / kTile),
        loops_(setup.loops.sweeps),
        voltages_(setup.voltages),
        within_(map_.length, Direction::forward),
        across_(map_.sweeps, Direction::forward),
        taper_(map_.taper),
        response_(map_.response),
        plane_(std::size_t{bank_.max_frames} * inputs_ * tiles_ * map_.sweeps * kTile),
        weights_(std::size_t{bank_.max_frames} * map_.sweeps),
        largest_(std::size_t{bank_.max_frames} * map_.columns),
        scratch_(setup.threads) {
    if (map_.filters) again_.emplace(map_.picked, Direction::forward);
    taper_.resize(in_runs(map_.samples) + 1);
    response_.resize(in_runs(map_.picked));
    for (Scratch& scratch : scratch_) {
      scratch.sweep.resize(in_runs(map_.length));
      scratch.bins.resize(in_runs(std::max(map_.length, map_.picked)));
      scratch.picked.resize(in_runs(map_.picked));
      scratch.phasors.resize(kTile + in_runs(map_.picked) / kTile);
      scratch.series.resize(2 * in_runs(map_.sweeps));
      scratch.sums.resize(kTile * in_runs(map_.sweeps));
    }
    for (Slot& slot : slots_) {
      slot.maps.resize(bank_.max_frames * map_.cells());
      slot.found.resize(setup.threads);
    }
  }

  void accept(std::size_t index, const BankJob& job) override {
    Slot& slot = slots_[index];
    slot.job = job;
    slot.runs.resize(job.frames);
    for (std::vector<MapPeak>& found : slot.found) found.clear();
  }

  [[nodiscard]] std::size_t task_count(std::size_t slot, std::size_t step) const override {
    return slots_[slot].job.frames * tasks_per_frame(step);
  }

  void run_task(std::size_t index, std::size_t step, std::size_t task, std::size_t thread) override {
    Slot& slot = slots_[index];
    const std::uint32_t frame = task / tasks_per_frame(step);
    const std::uint32_t part = task % tasks_per_frame(step);
    if (step == kWithin) return transform_sweep(slot.job, frame, part, scratch_[thread]);
    if (step == kWeigh) return weigh(frame, slot.runs[frame]);
    float* const powers = &slot.maps[frame * map_.cells()];
    if (step == kAcross) return transform_tile(frame, part, slot.runs[frame], scratch_[thread], powers);
    for (std::uint32_t column = part * kTile; column < std::min((part + 1) * kTile, map_.columns); ++column) {
      find_map_peaks(map_, powers, frame, column, largest_[std::size_t{frame} * map_.columns + column],
                     map_.cfar.threshold / leniency_of(slot.job), slot.found[thread]);
    }
  }

  const ChainResults& results(std::size_t index) override {
    Slot& slot = slots_[index];
    slot.peaks.clear();
    for (const std::vector<MapPeak>& found : slot.found) std::ranges::copy(found, std::back_inserter(slot.peaks));
    slot.results.set_runs(slot.runs, map_.sweeps);
    slot.results.peaks = slot.peaks;
    slot.results.maps = std::span(slot.maps).first(slot.job.wants_arrays ? slot.job.frames * map_.cells() : 0);
    return slot.results;
  }

  [[nodiscard]] std::size_t memory_bytes() const override {
    const Scratch& one = scratch_.front();
    const std::size_t scratch = one.sweep.size() + one.bins.size() + one.picked.size() + one.series.size();
    return sizeof(Iq) * (plane_.size() + scratch_.size() * scratch) +
           sizeof(float) * slots_.size() * slots_.front().maps.size();
  }

 private:
  enum : std::uint8_t { kWithin, kWeigh, kAcross, kPeaks };
  /// Columns that are transposed together.
  static constexpr std::uint32_t kTile = SweepLoops::kRun;

  /// What lies beyond the values in each stays 0.
  struct Scratch {
    AlignedVector<Iq> sweep, bins, picked, phasors, series;
    AlignedVector<float> sums;
  };

  struct Slot {
    BankJob job;
    std::vector<SweepRun> runs;
    std::vector<float> maps;
    /// By thread.
    std::vector<std::vector<MapPeak>> found;
    std::vector<MapPeak> peaks;
    MapResults results;
  };

  static std::size_t in_runs(std::size_t count) { return (count + kTile - 1) / kTile * kTile; }

  [[nodiscard]] std::size_t tasks_per_frame(std::size_t step) const {
    return step == kWithin ? map_.sweeps : step == kWeigh ? 1 : step <= kPeaks ? tiles_ : 0;
  }

  /// The plane is [frame][input][tile][sweep][column in the tile].
  Iq* tile_of(std::uint32_t frame, std::uint32_t input, std::size_t tile, std::uint32_t sweep) {
    return &plane_[(((std::size_t{frame} * inputs_ + input) * tiles_ + tile) * map_.sweeps + sweep) * kTile];
  }

  void cut(std::uint32_t input, std::int64_t first, float late, Scratch& scratch) const {
    Iq* const sweep = scratch.sweep.data();
    const Iq* const samples = voltages_(input, first, {sweep, map_.samples});
    if (map_.taper.empty()) {
      if (samples != sweep) std::copy_n(samples, map_.samples, sweep);
      return;
    }
    const std::size_t whole = map_.samples / kTile * kTile;
    loops_.taper(samples, taper_.data(), late, whole, sweep);
    for (std::size_t n = whole; n < map_.samples; ++n)
      sweep[n] = samples[n] * std::lerp(taper_[n], taper_[n + 1], late);
  }

  void pick(Scratch& scratch) const {
    std::size_t bin = (map_.first_bin % std::int64_t{map_.length} + map_.length) % map_.length;
    for (std::size_t done = 0; done < map_.picked; bin = 0) {
      const std::size_t count = std::min(map_.picked - done, map_.length - bin);
      std::copy_n(&scratch.bins[bin], count, &scratch.picked[done]);
      done += count;
    }
  }

  /// Each phasor is `step` on from the last.
  static void fill_with_phasors(std::span<Iq> phasors, Turns first, Turns step) {
    std::complex<double> phasor = unwind(first);
    const std::complex<double> factor = unwind(step);
    for (Iq& each : phasors) each = Iq(std::exchange(phasor, times(phasor, factor)));
  }

  void transform_sweep(const BankJob& job, std::uint32_t frame, std::uint32_t sweep, Scratch& scratch) {
    const std::int64_t frame_start = job.first_sample + std::int64_t{frame} * bank_.hop;
    const FineSamples start = map_.lead_of(frame_start, bank_.hop) + sweep * map_.period;
    const auto first = static_cast<std::int64_t>((start + kFineSample - 1) / kFineSample);
    const FineSamples late = first * kFineSample - start;
    const Turns step = late * kFineSample / map_.length;
    const bool turns = step != 0 || map_.shift != 0;
    const std::span<Iq> phasors = scratch.phasors;
    if (turns) {
      fill_with_phasors(phasors.first(kTile), 0, step);
      fill_with_phasors(phasors.subspan(kTile), map_.first_bin * step + sweep * map_.shift, kTile * step);
    }
    for (std::uint32_t input = 0; input < inputs_; ++input) {
      cut(input, frame_start + first, static_cast<float>(late) / kFineSample, scratch);
      within_(scratch.sweep.data(), scratch.bins.data());
      pick(scratch);
      Iq* columns = scratch.picked.data();
      if (turns) loops_.turn(&phasors[kTile], phasors.data(), scratch.picked.size(), columns);
      if (again_) {
        loops_.multiply(response_.data(), response_.size(), columns);
        (*again_)(columns, scratch.bins.data());
        columns = scratch.bins.data();
      }
      for (std::size_t tile = 0; tile < tiles_; ++tile)
        std::copy_n(columns + tile * kTile, kTile, tile_of(frame, input, tile, sweep));
    }
  }

  /// One missing sample has made all of its sweep's columns NaN.
  void weigh(std::uint32_t frame, SweepRun& run) {
    run = {};
    for (std::uint32_t sweep = 0, unbroken = 0; sweep < map_.sweeps; ++sweep) {
      bool is_whole = true;
      for (std::uint32_t input = 0; input < inputs_; ++input) is_whole &= !is_missing(*tile_of(frame, input, 0, sweep));
      unbroken = is_whole ? unbroken + 1 : 0;
      run.whole += is_whole ? 1 : 0;
      if (unbroken > run.count) run = {run.whole, sweep + 1 - unbroken, unbroken};
    }
    if (run.count < map_.least_run) run.count = 0;
    float* const weights = &weights_[std::size_t{frame} * map_.sweeps];
    for (std::uint32_t i = 0; i < run.count; ++i)
      weights[i] = map_.window.at((i + 0.5) / run.count - 0.5) / std::sqrt(run.count * map_.window.mean_square());
  }

  /// The run is moved to the start, which changes no power.
  void transform_tile(std::uint32_t frame, std::uint32_t tile, const SweepRun& run, Scratch& scratch, float* powers) {
    const std::size_t pitch = in_runs(map_.sweeps);
    const std::uint32_t columns = std::min(kTile, map_.columns - tile * kTile);
    const std::span<const float> weights(&weights_[std::size_t{frame} * map_.sweeps], run.count);
    float* const largest = &largest_[std::size_t{frame} * map_.columns + std::size_t{tile} * kTile];
    Iq* const series = scratch.series.data();
    Iq* const bins = series + pitch;
    std::fill(series + run.count, bins, Iq{});
    std::ranges::fill(scratch.sums, 0.0F);
    for (std::uint32_t input = 0; input < inputs_; ++input) {
      const Iq* const values = tile_of(frame, input, tile, run.first);
      const std::array<Iq, kTile> means = map_.removes_mean ? means_of(values, weights) : std::array<Iq, kTile>{};
      for (std::uint32_t column = 0; column < columns; ++column) {
        const Iq mean = means[column];
        for (std::size_t i = 0; i < run.count; ++i) series[i] = (values[i * kTile + column] - mean) * weights[i];
        across_(series, bins);
        largest[column] = loops_.add_powers(bins, pitch, &scratch.sums[column * pitch]);
      }
    }
    for (std::size_t column = 0; column < columns; ++column)
      std::copy_n(&scratch.sums[column * pitch], map_.sweeps,
                  powers + (std::size_t{tile} * kTile + column) * map_.sweeps);
  }

  static std::array<Iq, kTile> means_of(const Iq* values, std::span<const float> weights) {
    const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
    std::array<Iq, kTile> means{};
    for (std::size_t i = 0; i < weights.size(); ++i) {
      for (std::size_t column = 0; column < kTile; ++column)
        means[column] += values[i * kTile + column] * (weights[i] / total);
    }
    return means;
  }

  const BankPlan& bank_;
  const SweepMap& map_;
  std::uint32_t inputs_;
  std::size_t tiles_;
  SweepLoops loops_;
  decltype(HostChainSetup::voltages) voltages_;
  Fft<float> within_;
  std::optional<Fft<float>> again_;
  Fft<float> across_;
  /// Padded to whole runs.
  std::vector<float> taper_;
  std::vector<Iq> response_;
  AlignedVector<Iq> plane_;
  /// [frame][sweep of its run], and [frame][column].
  std::vector<float> weights_;
  std::vector<float> largest_;
  std::vector<Scratch> scratch_;
  std::array<Slot, Backend::kSlots> slots_;
};

}  // namespace

std::unique_ptr<HostChain> SweepMap::on_host(const HostChainSetup& setup) const {
  return std::make_unique<HostSweepMap>(setup);
}

}  // namespace dechirp
