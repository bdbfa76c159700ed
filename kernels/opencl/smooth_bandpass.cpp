#include <limits>
#include <utility>

#include "kernels/opencl/line_bank.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kRowsAtOnce = 8;
/// Some devices allow few groups along their second axis.
constexpr std::uint32_t kTilesAtOnce = 1U << 15U;

cl::Program build_bandpass_kernels(const Device& device, const SmoothBandpass& plane, const LineBank& lines,
                                   const DeviceSpectra& ring) {
  const std::pair<const char*, double> reals[] = {
      {"LARGEST_MISFIT", kLargestMisfit},
      {"BROAD_PROBE_HEIGHT", kBroadProbeHeight},
      {"PATCH_SIGMAS", kPatchSigmas},
      {"PATCH_RATIO", kPatchRatio},
      {"LEAST_SPREAD", kLeastSpread},
      {"LARGEST_POWER", kLargestPower},
      {"LOWEST_VALUE", kLowestValue},
      {"HIGHEST_VALUE", kHighestValue},
      {"LARGEST_STEP", kLargestStep},
      {"LEAN_UNIT", kLeanUnit},
      {"LEAN_CUBED", kLeanCubed},
      {"LEAN_ELEVENTH", kLeanEleventh},
      {"LARGEST_LEAN", kLargestLean},
      {"CHANCE_SIGMAS", kCorrelationSigmas},
      {"USABLE_VALUES", static_cast<float>(SmoothBandpass::usable_values(lines))}};
  return device.build({"smooth_bandpass"},
                      {{"GROUP_SIZE", kGroupSize},
                       {"RING_SPECTRA", ring.spectra},
                       {"RING_CHANNELS", ring.channels},
                       {"FIRST_CHANNEL", lines.first_channel},
                       {"CHANNELS", lines.channels},
                       {"ROWS", lines.spectra},
                       {"ROWS_AT_ONCE", kRowsAtOnce},
                       {"TILE", plane.tile},
                       {"TILES", plane.tiles(lines.channels)},
                       {"LEAST_TILE", kLeastTile},
                       {"AVERAGE_PARTS", kAverageParts},
                       {"LOUD_PARTS", kLoudParts},
                       {"MEDIAN_REACH", kMedianReach},
                       {"PROBE_CHANNELS", kProbeChannels},
                       {"LEAST_PROBES", kLeastProbes},
                       {"BROAD_PROBES", kBroadProbes},
                       {"PATCHES", kPatches},
                       {"PATCH_CHANNELS", kPatchChannels},
                       {"SAMPLE_STEP", SmoothBandpass::sample_step(lines)}},
                      define_reals(reals));
}

/// It makes one section of one plane at a time, and has that searched.
class BandpassPlaneMaker final : public PlaneMaker {
 public:
  BandpassPlaneMaker(const SmoothBandpass& plane, const DeviceChainSetup& setup)
      : plan_(setup.bank),
        lines_(plan_.chain_of<LineBank>()),
        ring_(*setup.spectra.front()),
        tiles_(plane.tiles(lines_.channels)) {
    constexpr std::uint32_t kAligned = 1024;
    Device& device = setup.device;
    std::uint32_t reach = 0;
    for (std::uint32_t level = 0; level < lines_.levels(); ++level) reach = std::max(reach, lines_.reach(0, level));
    const std::size_t most_cells = device.batch_bytes() / 4 / sizeof(float) / lines_.spectra;
    section_ = divide_up(even_piece(lines_.cells, std::max<std::size_t>(most_cells, reach)), kAligned) * kAligned;
    // The last tile of a tree then does not wrap around.
    stride_ = divide_up(reach + section_ + kAligned, kGroupSize) * kGroupSize;
    usable_ = device.upload(lines_.usable);
    averages_ = device.filled(lines_.channels + 2 * (kMedianReach + 1), std::numeric_limits<float>::quiet_NaN());
    present_ = device.allocate<std::uint32_t>(lines_.channels);
    bandpass_ = device.allocate<cl_float2>(lines_.channels);
    facts_ = device.allocate<cl_uint2>(tiles_);
    noise_ = device.allocate<cl_float2>(std::size_t{tiles_} * lines_.spectra);
    sums_ = device.allocate<TileSums>(std::size_t{tiles_} * lines_.spectra);
    weights_ = device.allocate<float>(tiles_);
    plane_ = device.filled(std::size_t{stride_} * lines_.spectra, 0.0F);
    const cl::Program program = build_bandpass_kernels(device, plane, lines_, ring_);
    average_channels_ = device.kernel(program, "average_channels");
    smooth_tiles_ = device.kernel(program, "smooth_tiles");
    measure_tiles_ = device.kernel(program, "measure_tiles");
    sum_up_tiles_ = device.kernel(program, "sum_up_tiles");
    report_frame_ = device.kernel(program, "report_frame");
    normalise_cells_ = device.kernel(program, "normalise_cells");
  }

  void enqueue(const BankJob& job, std::int64_t /*in_epoch*/, const cl::Buffer& summary,
               const Search& search) override {
    constexpr std::uint32_t kReportWords = sizeof(LineFrame) / sizeof(float);
    for (std::uint32_t frame = 0; frame < job.frames; ++frame) {
      const std::uint32_t first_row = ring_.place_of(first_spectrum(plan_, job) + std::int64_t{frame} * lines_.spectra);
      average_channels_({divide_up(lines_.channels, kGroupSize)}, ring_.values, first_row, usable_, averages_,
                        present_);
      smooth_tiles_({tiles_}, averages_, present_, bandpass_, facts_);
      for (std::uint32_t first = 0; first < tiles_; first += kTilesAtOnce) {
        measure_tiles_({lines_.spectra, std::min(kTilesAtOnce, tiles_ - first)}, ring_.values, first_row, first,
                       bandpass_, facts_, noise_, sums_);
      }
      sum_up_tiles_({divide_up(tiles_, kGroupSize)}, sums_, facts_, weights_);
      report_frame_({}, sums_, summary, kFirstFrameWord + frame * kReportWords);
      for (std::uint32_t level = 0; level < lines_.levels(); ++level) search_plane(frame, first_row, level, search);
    }
  }

 private:
  void search_plane(std::uint32_t frame, std::uint32_t first_row, std::uint32_t level, const Search& search) {
    const std::uint32_t frame_cells = lines_.cells >> level;
    const std::uint32_t reach = lines_.reach(0, level);
    for (std::uint32_t first = 0; reach > 0 && first < frame_cells; first += section_) {
      const std::uint32_t cells = std::min(section_, frame_cells - first);
      normalise_cells_({divide_up(reach + cells, kGroupSize), divide_up(lines_.spectra, kRowsAtOnce)}, ring_.values,
                       first_row, bandpass_, noise_, weights_, level, static_cast<std::int32_t>(first - reach),
                       reach + cells, plane_, stride_);
      search({0, level, frame * frame_cells + first, cells, plane_(), stride_, stride_, reach});
    }
  }

  const BankPlan& plan_;
  const LineBank& lines_;
  const DeviceSpectra& ring_;
  std::uint32_t tiles_;
  /// In cells.
  std::uint32_t section_ = 0;
  std::uint32_t stride_ = 0;
  cl::Buffer usable_;
  cl::Buffer averages_;
  cl::Buffer present_;
  cl::Buffer bandpass_;
  cl::Buffer facts_;
  cl::Buffer noise_;
  cl::Buffer sums_;
  cl::Buffer weights_;
  cl::Buffer plane_;
  Kernel average_channels_;
  Kernel smooth_tiles_;
  Kernel measure_tiles_;
  Kernel sum_up_tiles_;
  Kernel report_frame_;
  Kernel normalise_cells_;
};

}  // namespace

std::unique_ptr<PlaneMaker> make_plane_maker(const SmoothBandpass& plane, const DeviceChainSetup& setup) {
  return std::make_unique<BandpassPlaneMaker>(plane, setup);
}

}  // namespace dechirp::opencl
