#include <algorithm>
#include <utility>

#include "kernels/opencl/line_bank.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kRowLanes = 32;
constexpr std::uint32_t kRowTeams = kGroupSize / kRowLanes;
constexpr std::uint32_t kTileSpectra = 128;
constexpr std::uint32_t kHalvedCells = 256;

/// These mirror cl/running_baseline.cl.
struct BaselineJob {
  std::uint32_t ring_spectra, ring_channels, first_spectrum, first_channel;
  std::uint32_t channels, spectra, frames, first_report, report_step;
  std::uint32_t new_laps, lap_frame, excises, removes_common;
  float clip, frame_clip, loud;
};
struct PlaneShape {
  std::uint32_t stride, length, first;
};
constexpr std::size_t kChannelWords = 2 * 5;

cl::Program build_baseline_kernels(const Device& device) {
  const std::pair<const char*, double> reals[] = {
      {"BASELINE_FRAMES", kBaselineFrames},   {"BASELINE_SIGMAS", kBaselineSigmas}, {"CHANGED_FRAMES", kChangedFrames},
      {"RESTLESS_RATIO", kRestlessRatio},     {"SCATTER_PRIOR", kScatterPrior},     {"NO_LIMIT", kNoLimit},
      {"VARIANCE_SAMPLES", kVarianceSamples}, {"LEAST_VARIANCE", kLeastVariance}};
  return device.build({"running_baseline"},
                      {{"GROUP_SIZE", kGroupSize},
                       {"RESTLESS_ROUNDS", kRestlessRounds},
                       {"LAP_FRAMES", kBaselineLap},
                       {"TILE_SPECTRA", kTileSpectra},
                       {"HALVED_CELLS", kHalvedCells}},
                      define_reals(reals));
}

class BaselinePlaneMaker final : public PlaneMaker {
 public:
  BaselinePlaneMaker(const RunningBaseline& settings, const DeviceChainSetup& setup)
      : settings_(settings), plan_(setup.bank), lines_(plan_.chain_of<LineBank>()), queue_(setup.device.queue()) {
    Device& device = setup.device;
    const std::size_t frame_values = std::size_t{plan_.max_frames} * lines_.channels;
    usable_ = device.upload(lines_.usable);
    measures_ = device.allocate<cl_float4>(frame_values);
    weights_ = device.allocate<cl_float2>(frame_values);
    kept_channels_ = device.allocate<float>(plan_.max_frames);
    spectra_ = device.allocate<cl_float4>(std::size_t{plan_.max_frames} * lines_.spectra);
    for (std::uint32_t b = 0; b < lines_.branches(); ++b) {
      Branch& branch =
          branches_.emplace_back(Branch{setup.spectra[b], device.allocate<float>(kChannelWords * lines_.channels)});
      for (std::uint32_t level = 0; level < lines_.levels(); ++level) {
        const auto length = static_cast<std::uint32_t>(lines_.plane_length(b, level, plan_.max_frames));
        const auto stride = static_cast<std::uint32_t>((divide_up(length, kRowLanes) | 1U) * kRowLanes);
        branch.planes.push_back({device.filled(std::size_t{stride} * rows(), 0.0F), {stride, length, 0}});
      }
    }
    const cl::Program program = build_baseline_kernels(device);
    measure_channels_ = device.kernel(program, "measure_channels");
    follow_channels_ = device.kernel(program, "follow_channels");
    weigh_channels_ = device.kernel(program, "weigh_channels");
    sum_spectra_ = device.kernel(program, "sum_spectra");
    report_skewness_ = device.kernel(program, "report_skewness");
    make_rows_ = device.kernel(program, "make_rows");
    halve_rows_ = device.kernel(program, "halve_rows");
  }

  void enqueue(const BankJob& job, std::int64_t in_epoch, const cl::Buffer& summary, const Search& search) override {
    if (job.restart && !std::exchange(is_fresh_, true)) clear_planes();
    if (job.frames == 0) return;
    for (std::uint32_t branch = 0; branch < branches_.size(); ++branch) {
      make_planes(job, in_epoch, branch, summary);
      for (std::uint32_t level = 0; level < branches_[branch].planes.size(); ++level) {
        auto& [rows, shape] = branches_[branch].planes[level];
        const std::uint32_t cells = job.frames * (lines_.cells >> level);
        search({branch, level, 0, cells, rows(), shape.stride, shape.length, shape.first});
        shape.first = (shape.first + cells) % shape.length;
      }
    }
    is_fresh_ = false;
    lap_ = (in_epoch + job.frames - 1) / kBaselineLap;
  }

 private:
  struct Plane {
    cl::Buffer cells;
    PlaneShape shape;
  };
  struct Branch {
    const DeviceSpectra* ring;
    cl::Buffer channels;
    std::vector<Plane> planes{};
  };

  [[nodiscard]] std::uint32_t rows() const { return lines_.channels + 1; }

  void clear_planes() {
    for (const Branch& branch : branches_) {
      for (const Plane& plane : branch.planes)
        queue_.enqueueFillBuffer(plane.cells, 0.0F, 0, sizeof(float) * plane.shape.stride * rows());
    }
  }

  void make_planes(const BankJob& bank_job, std::int64_t in_epoch, std::uint32_t index, const cl::Buffer& summary) {
    constexpr std::uint32_t kReportWords = sizeof(LineFrame) / sizeof(float);
    const Branch& branch = branches_[index];
    const cl::Buffer& ring = branch.ring->values;
    const std::int64_t new_laps = is_fresh_ ? 2 : std::min<std::int64_t>(in_epoch / kBaselineLap - lap_, 2);
    const BaselineJob job{.ring_spectra = branch.ring->spectra,
                          .ring_channels = branch.ring->channels,
                          .first_spectrum = branch.ring->place_of(first_spectrum(plan_, bank_job)),
                          .first_channel = lines_.first_channel,
                          .channels = lines_.channels,
                          .spectra = lines_.spectra,
                          .frames = bank_job.frames,
                          .first_report = kFirstFrameWord + index * kReportWords,
                          .report_step = static_cast<std::uint32_t>(branches_.size()) * kReportWords,
                          .new_laps = static_cast<std::uint32_t>(new_laps),
                          .lap_frame = static_cast<std::uint32_t>(in_epoch % kBaselineLap),
                          .excises = settings_.excises,
                          .removes_common = settings_.removes_common,
                          .clip = settings_.clip,
                          .frame_clip = settings_.frame_clip,
                          .loud = settings_.loud};
    const std::size_t channel_groups = divide_up(job.channels, kGroupSize);
    const std::uint32_t spectra = job.frames * job.spectra;
    measure_channels_({channel_groups, job.frames}, job, ring, measures_);
    follow_channels_({channel_groups}, job, usable_, branch.channels, measures_);
    weigh_channels_({job.frames}, job, usable_, measures_, weights_, kept_channels_, summary);
    sum_spectra_({spectra / kRowTeams}, job, ring, weights_, kept_channels_, spectra_);
    report_skewness_({job.frames}, job, spectra_, summary);
    make_rows_({divide_up(rows(), kRowLanes), divide_up(spectra, kTileSpectra)}, job, ring, weights_, spectra_,
               branch.planes.front().shape, branch.planes.front().cells);
    for (std::size_t level = 1; level < branch.planes.size(); ++level) {
      const Plane& fine = branch.planes[level - 1];
      halve_rows_({divide_up(rows(), kRowTeams), divide_up(spectra >> level, kHalvedCells)}, rows(), spectra >> level,
                  fine.shape, fine.cells, branch.planes[level].shape, branch.planes[level].cells);
    }
  }

  const RunningBaseline& settings_;
  const BankPlan& plan_;
  const LineBank& lines_;
  const cl::CommandQueue& queue_;
  std::vector<Branch> branches_;
  cl::Buffer usable_;
  /// The branches use these in turn.
  cl::Buffer measures_;
  cl::Buffer weights_;
  cl::Buffer kept_channels_;
  cl::Buffer spectra_;
  bool is_fresh_ = true;
  /// Of the relay, at the last frame.
  std::int64_t lap_ = 0;
  Kernel measure_channels_;
  Kernel follow_channels_;
  Kernel weigh_channels_;
  Kernel sum_spectra_;
  Kernel report_skewness_;
  Kernel make_rows_;
  Kernel halve_rows_;
};

}  // namespace

std::unique_ptr<PlaneMaker> make_plane_maker(const RunningBaseline& plane, const DeviceChainSetup& setup) {
  return std::make_unique<BaselinePlaneMaker>(plane, setup);
}

}  // namespace dechirp::opencl
