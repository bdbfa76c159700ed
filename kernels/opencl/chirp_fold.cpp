#include "kernels/opencl/chirp_fold.hpp"

#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "kernels/opencl/library_fft.hpp"
#include "kernels/opencl/validation.hpp"
#include "kernels/operations/chirp_fold.hpp"

namespace dechirp::opencl {
namespace {

cl::Program build_chirp_fold(const Device& device, const ChirpFold& chain) {
  const std::pair<const char*, double> reals[] = {{"IMPULSE_RATIO", chain.cleaning.impulse_ratio},
                                                  {"MEDIAN_LEVEL", BlockCleaning::kMedianLevel},
                                                  {"CARRIER_RATIO", BlockCleaning::kCarrierRatio},
                                                  {"SILENCE", ChirpFold::kSilence},
                                                  {"CELL_GAIN", chain.cell_gain()}};
  return device.build({"clean_blocks", "chirp_fold"},
                      {{"GROUP_SIZE", kGroupSize},
                       {"INPUTS", chain.inputs},
                       {"BLOCK_LENGTH", chain.cleaning.length},
                       {"HOP_BLOCKS", BlockCleaning::kHopBlocks},
                       {"RUN_SAMPLES", BlockCleaning::kRunSamples},
                       {"NEAR_RUNS", BlockCleaning::kNearRuns},
                       {"FAR_RUNS", BlockCleaning::kFarRuns},
                       {"MEDIAN_REACH", BlockCleaning::kMedianReach},
                       {"FLOOR_BINS", BlockCleaning::kFloorBins},
                       {"MASKED", BlockCleaning::masked},
                       {"NOTCHED_IF_LOUD", BlockCleaning::notched_if_loud},
                       {"FRACTION_BITS", ChirpRate::kFractionBits},
                       {"CHIRPS", Fold::kChirps},
                       {"GROUP_BINS", ChirpFold::kGroupBins},
                       {"LARGEST_CELL", ChirpFold::kLargestCell},
                       {"SILENT_CELL", chain.silent_cell},
                       {"FRAME_PEAKS", chain.frame_peaks()}},
                      define_reals(reals));
}

/// A result of a job, on the device and on the host, with as many values for each frame.
template <class T>
class FrameValues {
 public:
  FrameValues(Device& device, std::size_t max_frames, std::size_t each)
      : each_(each),
        buffer_(device.allocate<T>(max_frames * each)),
        host_(device.pinned(max_frames * each * sizeof(T))) {}

  [[nodiscard]] const cl::Buffer& buffer() const { return buffer_; }
  void read(const cl::CommandQueue& queue, std::size_t frames) const {
    queue.enqueueReadBuffer(buffer_, CL_FALSE, 0, frames * each_ * sizeof(T), host_.get());
  }
  [[nodiscard]] std::span<const T> values(std::size_t frames) const {
    return {reinterpret_cast<const T*>(host_.get()), frames * each_};
  }

 private:
  std::size_t each_;
  cl::Buffer buffer_;
  HostMemory host_;
};

class DeviceChirpFold final : public DeviceChain {
 public:
  explicit DeviceChirpFold(const DeviceChainSetup& setup)
      : plan_(setup.bank),
        chain_(plan_.chain_of<ChirpFold>()),
        cleaning_(chain_.cleaning),
        device_(setup.device),
        voltages_(setup.voltages),
        program_(build_chirp_fold(device_, chain_)),
        parts_(std::size_t{plan_.max_frames} * chain_.inputs),
        clean_mask_(chain_.ring_samples(plan_.max_frames) - 1) {
    std::map<std::uint32_t, std::size_t> transforms{{cleaning_.length, parts_ * BlockCleaning::kFrameBlocks}};
    for (const ChirpRate& rate : chain_.rates) {
      const std::size_t rows = std::size_t{2} * chain_.inputs;
      std::size_t& most = transforms[rate.length];
      most = std::max(most, rows * rate.most_windows(static_cast<double>(plan_.max_frames) * cleaning_.hop()));
      const std::uint32_t windows = std::bit_ceil(chain_.ring_rows(rate, plan_.max_frames));
      const std::size_t cells = rows * windows * rate.length;
      planes_.push_back({device_.upload(rate.factor()), device_.allocate<std::uint8_t>(cells), cells, windows - 1});
    }
    std::size_t points = 0;
    for (const auto& [length, count] : transforms) points = std::max(points, length * count);
    points_ = device_.filled(2 * points, 0.0F);
    for (const auto& [length, count] : transforms) {
      const LibraryFft& fft = ffts_.try_emplace(length, device_.queue()(), points_(), length, count).first->second;
      device_.count_memory(fft.memory_bytes());
    }
    for (const Fold& fold : chain_.folds) shifts_.push_back(device_.upload(fold.shifts));
    for (std::size_t slot = 0; slot < Backend::kSlots; ++slot) slots_.push_back(make_slot());
  }

  void enqueue(const BankJob& job, std::size_t index) override {
    Slot& slot = slots_[index];
    slot.frames = job.frames;
    if (job.restart) next_sample_.reset();
    if (job.frames == 0) return;
    if (std::exchange(next_sample_, job.first_sample + std::int64_t{job.frames} * cleaning_.hop()) != job.first_sample)
      forget();
    device_.queue().enqueueFillBuffer(slot.counts.buffer(), std::uint32_t{0}, 0, job.frames * sizeof(std::uint32_t));
    clean(job, slot);
    for (std::uint32_t rate = 0; rate < chain_.rates.size(); ++rate) search(job, slot, rate);
  }

  void read(std::size_t index, const cl::CommandQueue& queue) override {
    const Slot& slot = slots_[index];
    if (slot.frames == 0) return;
    const auto read_all = [&](const auto&... results) { (results.read(queue, slot.frames), ...); };
    read_all(slot.spectra, slot.floors, slot.shares, slot.counts, slot.peaks);
  }

  const ChainResults& take(std::size_t index) override {
    const Slot& slot = slots_[index];
    results_.set_shares(slot.shares.values(slot.frames), chain_.inputs);
    results_.spectra = slot.spectra.values(slot.frames);
    results_.floors = slot.floors.values(slot.frames);
    results_.peaks.clear();
    results_.peaks_overflowed = 0;
    for (std::size_t frame = 0; const std::uint32_t count : slot.counts.values(slot.frames)) {
      const std::uint32_t kept = std::min(count, chain_.frame_peaks());
      results_.peaks.push_back(slot.peaks.values(slot.frames).subspan(frame++ * chain_.frame_peaks(), kept));
      results_.peaks_overflowed += count - kept;
    }
    check_results();
    return results_;
  }

 private:
  /// Mirrored in cl/chirp_fold.cl.
  struct Windows {
    std::uint32_t first, end, fraction, step_whole, step_fraction, log_length, row_mask;
  };
  struct Plane {
    cl::Buffer factor;
    cl::Buffer cells;
    std::size_t cell_count;
    std::uint32_t row_mask;
  };
  struct Slot {
    FrameValues<Iq> spectra;
    FrameValues<float> floors;
    FrameValues<FrameShares> shares;
    FrameValues<std::uint32_t> counts;
    FrameValues<FoldPeak> peaks;
    std::uint32_t frames = 0;
  };

  Slot make_slot() {
    const std::size_t frames = plan_.max_frames;
    const std::size_t inputs = chain_.inputs;
    return {{device_, frames, inputs * cleaning_.frame_bins()},
            {device_, frames, inputs * cleaning_.frame_floors()},
            {device_, frames, inputs},
            {device_, frames, 1},
            {device_, frames, chain_.frame_peaks()}};
  }

  [[nodiscard]] std::size_t frame_runs() const { return cleaning_.frame_samples() / BlockCleaning::kRunSamples; }
  [[nodiscard]] std::size_t clean_samples() const { return (clean_mask_ + std::size_t{1}) * chain_.inputs; }

  void forget() {
    device_.queue().enqueueFillBuffer(clean_, 0.0F, 0, clean_samples() * sizeof(Iq));
    for (const Plane& plane : planes_)
      device_.queue().enqueueFillBuffer(plane.cells, 0x01010101U * chain_.silent_cell, 0, plane.cell_count);
  }

  void clean(const BankJob& job, const Slot& slot) {
    const std::size_t parts = std::size_t{job.frames} * chain_.inputs;
    const auto each = [parts](std::size_t items) { return Groups{divide_up(items, kGroupSize), parts}; };
    const auto first = static_cast<std::uint32_t>(job.first_sample);
    LibraryFft& fft = ffts_.at(cleaning_.length);
    measure_runs_(each(frame_runs()), voltages_.samples, voltages_.mask, first, runs_);
    window_blocks_(each(cleaning_.frame_bins()), voltages_.samples, voltages_.mask, first, runs_, window_, points_);
    fft.enqueue(parts * BlockCleaning::kFrameBlocks);
    measure_levels_(each(cleaning_.length), points_, levels_);
    notch_blocks_(each(cleaning_.length), levels_, treatments_, points_, slot.spectra.buffer(), slot.floors.buffer(),
                  notched_);
    fft.enqueue(parts * BlockCleaning::kFrameBlocks);
    add_blocks_(each(cleaning_.hop()), points_, window_, clean_, clean_mask_, first + cleaning_.lead());
    count_shares_(each(1), voltages_.samples, voltages_.mask, first, runs_, notched_, slot.shares.buffer());
  }

  void search(const BankJob& job, const Slot& slot, std::uint32_t r) {
    const ChirpRate& rate = chain_.rates[r];
    const Plane& plane = planes_[r];
    const std::int64_t first_clean = job.first_sample + cleaning_.lead();
    const std::int64_t first = rate.first_window(first_clean);
    const std::size_t count = rate.first_window(first_clean + std::int64_t{job.frames} * cleaning_.hop()) - first;
    if (count == 0) return;
    const Windows windows{static_cast<std::uint32_t>(first),
                          static_cast<std::uint32_t>(rate.window_end(first)),
                          rate.window_fraction(first),
                          rate.window_samples(),
                          rate.window_fraction(1),
                          static_cast<std::uint32_t>(std::countr_zero(rate.length)),
                          plane.row_mask};
    const std::size_t groups = count * rate.length / kGroupSize;
    dechirp_windows_({groups * chain_.inputs}, windows, clean_, clean_mask_, plane.factor, points_);
    ffts_.at(rate.length).enqueue(2 * count * chain_.inputs);
    make_cells_({2 * groups * chain_.inputs}, windows, points_, plane.cells);
    for (std::uint32_t f = 0; f < chain_.folds.size(); ++f) {
      const Fold& fold = chain_.folds[f];
      if (fold.rate != r) continue;
      fold_cells_({2 * groups}, windows, plane.cells, f, fold.period, shifts_[f],
                  static_cast<std::uint32_t>(fold.shifts.size()), fold.least_sum(leniency_of(job)),
                  static_cast<std::uint32_t>(first_clean), slot.counts.buffer(), slot.peaks.buffer());
    }
  }

  void check_results() const {
    const auto is_level = [](float value) { return value >= 0 && std::isfinite(value); };
    const auto are_shares = [&](const FrameShares& frame) { return is_level(frame.valid) && is_level(frame.excised); };
    if (!std::ranges::all_of(results_.shares, are_shares) || !std::ranges::all_of(results_.floors, is_level))
      reject_results(plan_, "an impossible report of a frame");
    for (const std::span<const FoldPeak> peaks : results_.peaks) {
      for (const FoldPeak& peak : peaks) {
        if (peak.fold >= chain_.folds.size() || peak.bin >= chain_.rates[chain_.folds[peak.fold].rate].length)
          reject_results(plan_, "a peak outside what was searched");
      }
    }
  }

  const BankPlan& plan_;
  const ChirpFold& chain_;
  const BlockCleaning& cleaning_;
  Device& device_;
  const Ring& voltages_;
  cl::Program program_;
  std::size_t parts_;
  std::uint32_t clean_mask_;

  Kernel measure_runs_ = device_.kernel(program_, "measure_runs");
  Kernel window_blocks_ = device_.kernel(program_, "window_blocks");
  Kernel measure_levels_ = device_.kernel(program_, "measure_levels");
  Kernel notch_blocks_ = device_.kernel(program_, "notch_blocks");
  Kernel add_blocks_ = device_.kernel(program_, "add_blocks");
  Kernel count_shares_ = device_.kernel(program_, "count_shares");
  Kernel dechirp_windows_ = device_.kernel(program_, "dechirp_windows");
  Kernel make_cells_ = device_.kernel(program_, "make_cells");
  Kernel fold_cells_ = device_.kernel(program_, "fold_cells");

  cl::Buffer window_ = device_.upload(overlap_add_window(cleaning_.length));
  cl::Buffer treatments_ = device_.upload(cleaning_.treatments);
  cl::Buffer runs_ = device_.allocate<Iq>(parts_ * frame_runs());
  cl::Buffer levels_ = device_.allocate<float>(parts_ * cleaning_.length);
  cl::Buffer notched_ = device_.allocate<float>(parts_ * cleaning_.length);
  cl::Buffer clean_ = device_.allocate<Iq>(clean_samples());
  /// What is being transformed: first the blocks, and then each rate's windows in turn.
  cl::Buffer points_;
  std::map<std::uint32_t, LibraryFft> ffts_;
  std::vector<Plane> planes_;
  std::vector<cl::Buffer> shifts_;
  std::vector<Slot> slots_;
  std::optional<std::int64_t> next_sample_;
  FoldResults results_;
};

}  // namespace

std::unique_ptr<DeviceChain> make_device_chirp_fold(const DeviceChainSetup& setup) {
  return std::make_unique<DeviceChirpFold>(setup);
}

}  // namespace dechirp::opencl
