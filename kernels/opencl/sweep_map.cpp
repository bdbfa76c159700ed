#include "kernels/opencl/sweep_map.hpp"

#include <cmath>
#include <optional>

#include "kernels/opencl/library_fft.hpp"
#include "kernels/opencl/summary.hpp"
#include "kernels/opencl/validation.hpp"

namespace dechirp::opencl {
namespace {

static_assert(MapCfar::kMostReferences <= kGroupSize, "a work-item holds one reference cell");

class DeviceSweepMap final : public DeviceChain {
 public:
  explicit DeviceSweepMap(const DeviceChainSetup& setup)
      : bank_(setup.bank),
        map_(bank_.chain_of<SweepMap>()),
        inputs_(setup.input.channels),
        voltages_(setup.voltages),
        queue_(setup.device.queue()),
        // No two peaks are neighbours.
        room_(std::max(bank_.max_frames * divide_up(map_.columns, 2) * divide_up(map_.sweeps, 2), kFirstPeaks)) {
    build_kernels(setup.device);
    allocate(setup.device);
    // Some drivers compile a kernel only at its first use.
    enqueue({.frames = 1}, 0);
  }

  void enqueue(const BankJob& job, std::size_t index) override {
    Slot& slot = slots_[index];
    slot.frames = job.frames;
    slot.wants_maps = job.wants_arrays;
    if (job.frames == 0) return;
    const std::size_t planes = std::size_t{job.frames} * inputs_;
    const std::size_t rows = planes * map_.sweeps;
    const FineSamples lead = map_.lead_of(job.first_sample, bank_.hop);
    cut_({rows * divide_up(map_.length, kPointsPerGroup)}, voltages_.samples, voltages_.mask,
         static_cast<std::uint32_t>(job.first_sample), lead, taper_, sweeps_);
    within_->enqueue(rows);
    pick_({rows * divide_up(map_.picked, kPointsPerGroup)}, sweeps_, lead, map_.shift, response_, picked_);
    if (again_) again_->enqueue(rows);
    weigh_({job.frames}, picked_, weights_, slot.summary);
    transpose_({planes * divide_up(map_.sweeps, kTile) * divide_up(map_.columns, kTile)}, picked_, weights_, series_);
    if (map_.removes_mean) remove_means_({planes * map_.columns}, weights_, series_);
    across_->enqueue(planes * map_.columns);
    detect_({job.frames * divide_up(map_.cells(), kGroupSize)}, series_, slot.maps);
    find_peaks_({std::size_t{job.frames} * map_.columns}, slot.maps, map_.cfar.threshold / leniency_of(job),
                slot.summary, slot.peaks);
  }

  void read(std::size_t index, const cl::CommandQueue& queue) override {
    const Slot& slot = slots_[index];
    if (slot.frames == 0) return;
    queue.enqueueReadBuffer(slot.summary, CL_FALSE, 0, summary_bytes(slot.frames), slot.host_summary.get());
    queue.enqueueReadBuffer(slot.peaks, CL_FALSE, 0, kFirstPeaks * sizeof(MapPeak), slot.first_peaks.get());
    if (slot.wants_maps)
      queue.enqueueReadBuffer(slot.maps, CL_FALSE, 0, slot.frames * map_.cells() * sizeof(float), slot.host_maps.get());
  }

  bool read_more_peaks(std::size_t index, const cl::CommandQueue& queue, cl::Event& done) override {
    const Slot& slot = slots_[index];
    const std::size_t found = peaks_found(slot);
    if (found > room_) reject_results(bank_, "more peaks than its maps can have");
    if (found <= kFirstPeaks) return false;
    queue.enqueueReadBuffer(slot.peaks, CL_FALSE, 0, found * sizeof(MapPeak), all_peaks_.get(), nullptr, &done);
    return true;
  }

  const ChainResults& take(std::size_t index) override {
    const Slot& slot = slots_[index];
    const std::size_t found = peaks_found(slot);
    results_.set_runs(summary_values<SweepRun>(slot.host_summary.get(), 1, slot.frames), map_.sweeps);
    results_.peaks = summary_values<MapPeak>((found <= kFirstPeaks ? slot.first_peaks : all_peaks_).get(), 0, found);
    results_.maps = summary_values<float>(slot.host_maps.get(), 0, slot.wants_maps ? slot.frames * map_.cells() : 0);
    for (const SweepRun& run : results_.runs) {
      if (run.count > run.whole || run.whole > map_.sweeps) reject_results(bank_, "an impossible run of sweeps");
    }
    for (const MapPeak& peak : results_.peaks) {
      const float beside = peak.next_columns[0] + peak.next_columns[1] + peak.next_bins[0] + peak.next_bins[1];
      if (peak.frame >= slot.frames || peak.column >= map_.columns || peak.bin >= map_.sweeps ||
          !(peak.reference > 0 && peak.power > 0 && std::isfinite(peak.power + beside + peak.in_column + peak.in_bin)))
        reject_results(bank_, "a peak outside what was searched");
    }
    return results_;
  }

 private:
  /// More than this many need a second read.
  static constexpr std::size_t kFirstPeaks = 512;
  static constexpr std::uint32_t kPointsPerGroup = 4 * kGroupSize;
  static constexpr std::uint32_t kTile = 32;

  struct Slot {
    std::uint32_t frames = 0;
    bool wants_maps = false;
    /// The count of peaks, and then each frame's SweepRun.
    cl::Buffer summary;
    cl::Buffer maps;
    cl::Buffer peaks;
    HostMemory host_summary;
    HostMemory host_maps;
    HostMemory first_peaks;
  };

  static std::size_t summary_bytes(std::size_t frames) { return sizeof(std::uint32_t) + frames * sizeof(SweepRun); }

  static std::uint32_t peaks_found(const Slot& slot) {
    return slot.frames == 0 ? 0 : summary_values<std::uint32_t>(slot.host_summary.get(), 0, 1)[0];
  }

  void build_kernels(const Device& device) {
    const MapCfar& cfar = map_.cfar;
    const double scale = 1 / std::sqrt(map_.window.mean_square());
    const std::array<std::pair<const char*, double>, 3> window{{{"WINDOW_0", scale * map_.window.a[0]},
                                                                {"WINDOW_1", scale * map_.window.a[1]},
                                                                {"WINDOW_2", scale * map_.window.a[2]}}};
    const Defines defines{{"GROUP_SIZE", kGroupSize},
                          {"POINTS_PER_GROUP", kPointsPerGroup},
                          {"TILE", kTile},
                          {"INPUTS", inputs_},
                          {"HOP", bank_.hop},
                          {"SLIP", map_.slip},
                          {"PERIOD", map_.period},
                          {"SWEEPS", map_.sweeps},
                          {"LEAST_RUN", map_.least_run},
                          {"SAMPLES", map_.samples},
                          {"LENGTH", map_.length},
                          {"TAPERS", !map_.taper.empty()},
                          {"FIRST_BIN", map_.first_bin},
                          {"PICKED", map_.picked},
                          {"FILTERS", map_.filters},
                          {"COLUMNS", map_.columns},
                          {"COLUMN_STRIDE", cfar.stride},
                          {"BIN_STRIDE", MapCfar::kBinStride},
                          {"REFERENCE_COLUMNS", cfar.reference_columns},
                          {"REFERENCE_BINS", cfar.reference_bins},
                          {"LINE_CELLS", MapCfar::kLineCells},
                          {"CELLS_IN_COLUMN", cfar.cells_in_column},
                          {"CELLS_IN_BIN", cfar.cells_in_bin}};
    const cl::Program program = device.build({"sweep_map"}, defines, define_reals(window));
    cut_ = device.kernel(program, "cut_sweeps");
    pick_ = device.kernel(program, "pick_bins");
    weigh_ = device.kernel(program, "weigh_sweeps");
    transpose_ = device.kernel(program, "transpose_sweeps");
    remove_means_ = device.kernel(program, "remove_means");
    detect_ = device.kernel(program, "detect_map");
    find_peaks_ = device.kernel(program, "find_map_peaks");
  }

  void allocate(Device& device) {
    const std::size_t frames = bank_.max_frames;
    const auto plan = [&](std::optional<LibraryFft>& fft, const cl::Buffer& buffer, std::size_t length,
                          std::size_t each) {
      device.count_memory(fft.emplace(queue_(), buffer(), length, frames * inputs_ * each).memory_bytes());
    };
    taper_ = device.upload(map_.taper);
    response_ = device.upload(map_.response);
    sweeps_ = device.filled(frames * inputs_ * map_.sweeps * map_.length, Iq{});
    picked_ = device.filled(frames * inputs_ * map_.sweeps * map_.picked, Iq{});
    series_ = device.filled(frames * inputs_ * map_.cells(), Iq{});
    weights_ = device.allocate<float>(frames * map_.sweeps);
    plan(within_, sweeps_, map_.length, map_.sweeps);
    if (map_.filters) plan(again_, picked_, map_.picked, map_.sweeps);
    plan(across_, series_, map_.sweeps, map_.columns);
    all_peaks_ = device.pageable(room_ * sizeof(MapPeak));
    for (Slot& slot : slots_) {
      slot.summary = device.allocate<std::byte>(summary_bytes(frames));
      slot.maps = device.allocate<float>(frames * map_.cells());
      slot.peaks = device.filled(room_ * sizeof(MapPeak) / sizeof(float), 0.0F);
      slot.host_summary = device.pinned(summary_bytes(frames));
      slot.host_maps = device.pinned(frames * map_.cells() * sizeof(float));
      slot.first_peaks = device.pinned(kFirstPeaks * sizeof(MapPeak));
    }
  }

  const BankPlan& bank_;
  const SweepMap& map_;
  std::uint32_t inputs_;
  const Ring& voltages_;
  const cl::CommandQueue& queue_;
  std::size_t room_;
  Kernel cut_, pick_, weigh_, transpose_, remove_means_, detect_, find_peaks_;
  cl::Buffer taper_, response_, sweeps_, picked_, weights_, series_;
  std::optional<LibraryFft> within_, again_, across_;
  HostMemory all_peaks_;
  std::array<Slot, Backend::kSlots> slots_;
  MapResults results_;
};

}  // namespace

std::unique_ptr<DeviceChain> make_device_sweep_map(const DeviceChainSetup& setup) {
  return std::make_unique<DeviceSweepMap>(setup);
}

}  // namespace dechirp::opencl
