#include "kernels/opencl/device.hpp"

#include <fmt/format.h>

#include "kernels/host/noise.hpp"
#include "kernels/host/peak_finder.hpp"
#include "kernels/opencl/device_choice.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::size_t kMiB = 1 << 20;
constexpr std::size_t kLargestLocalBytes = 227 << 10;

/// NVIDIA's driver reports 48 KB, builds kernels with up to 227 KB where the card has it, and refuses the rest. Other
/// drivers may run a kernel that exceeds what they report, with any result.
bool gives_more_than_it_reports(const cl::Device& device) {
  return device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_nv_device_attribute_query") != std::string::npos;
}

/// By the driver's own count. Mesa 22 counts every array twice, which on a CPU costs only ordinary memory.
bool fits_local_memory(const cl::Kernel& kernel, const cl::Device& device) {
  return kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device) <= device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>() ||
         (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0 || gives_more_than_it_reports(device);
}

std::string text_of(const Defines& defines) {
  std::string text;
  for (const auto& [name, value] : defines) text += fmt::format("#define {} {}\n", name, value);
  return text;
}

/// The constants that the kernels share with the code that defines them.
std::string shared_constants() {
  const Defines integers{{"MAX_SEGMENTS", kMaxSegments},
                         {"NOISE_FRAMES", kNoiseFrames},
                         {"YOUNG_FRAMES", kYoungFrames},
                         {"STUCK_RUN", kStuckRun},
                         {"LOG_NOISE_FRAMES", std::countr_zero(kNoiseFrames)},
                         {"KURTOSIS_BINS", kKurtosisBins},
                         {"MAX_ROW_PEAKS", kMaxRowPeaks},
                         {"REFERENCE_STEPS", kReferenceSteps},
                         {"GUARD_STEPS", kGuardSteps},
                         {"BACKGROUND_CELLS", kBackgroundCells},
                         {"BACKGROUND_GUARD", kBackgroundGuard},
                         {"BLOCK_SAMPLES", kBlockSamples},
                         {"NOTCH_REACH", kNotchReach},
                         {"FRAME_PIECES", kFramePieces},
                         {"EDGE_BLOCKS", kEdgeBlocks},
                         {"PROFILE_PARTS", kProfileParts}};
  const std::pair<const char*, double> reals[] = {{"LARGEST_SAMPLE", kLargestSample},
                                                  {"U8_ZERO", kU8Zero},
                                                  {"KURTOSIS_LOW", kKurtosisLow},
                                                  {"KURTOSIS_HIGH", kKurtosisHigh},
                                                  {"ROUNDING_FLOOR", kRoundingFloor},
                                                  {"LEAKAGE_FLOOR", kLeakageFloor},
                                                  {"BULGE_POWER", kBulgePower},
                                                  {"LARGEST_BULGE", kLargestBulge},
                                                  {"LEAST_WEIGHT", kLeastWeight},
                                                  {"LEAST_BAND_SIGMA", kLeastBandSigma},
                                                  {"LEAST_FLOOR", kLeastFloor},
                                                  {"CARRIER_SHARE", kCarrierShare},
                                                  {"IMPULSE_RATIO", kImpulseRatio},
                                                  {"NARROWBAND_CORRELATION", kNarrowbandCorrelation},
                                                  {"NOTCH_SIGMAS", kNotchSigmas},
                                                  {"SPECKLE_MARGIN", kSpeckleMargin},
                                                  {"IN_BAND_SHARE", kInBandShare},
                                                  {"STEP_SIGMAS", kStepSigmas},
                                                  {"LEVEL_SIGMAS", kLevelSigmas},
                                                  {"WIDEBAND_SHARE", kWidebandShare},
                                                  {"LEAST_NOTCHED_SHARE", kLeastNotchedShare},
                                                  {"SWAMPED_RATIO", kSwampedRatio},
                                                  {"RINGING_SHARE", kRingingShare},
                                                  {"NOTCHED_LEVEL_MARGIN", kNotchedLevelMargin}};
  return text_of(integers) + define_reals(reals);
}

static_assert(kNoiseFrames == 32 && kGroupSize == 2 * kMaxSegments, "flatten.cl divides its work by these");

}  // namespace

std::string define_reals(std::span<const std::pair<const char*, double>> reals) {
  std::string text;
  for (const auto& [name, value] : reals) text += fmt::format("#define {} ({:.9e}f)\n", name, value);
  return text;
}

std::string describe(const cl::Error& error) {
  const cl_int code = error.err();
  const bool exhausted =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  return fmt::format("{} failed with OpenCL error {}{}", error.what(), code,
                     exhausted ? ": there is not enough memory for this plan" : "");
}

Kernel::Kernel(const cl::Program& program, const char* name, SharedContext& context, const cl::CommandQueue& queue)
    : kernel_(program, name), context_(&context), queue_(&queue) {
  const cl::Device device = queue.getInfo<CL_QUEUE_DEVICE>();
  group_size_ = kernel_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device)[0];
  if (!fits_local_memory(kernel_, device)) {
    throw BackendError(fmt::format("the kernel {} needs {} bytes of local memory, and the device has {}", name,
                                   kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device),
                                   device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()));
  }
}

void Kernel::enqueue(Groups groups) {
  context_->launch(*queue_, kernel_, {groups.x * group_size_, groups.y}, {group_size_, 1});
}

Device::Device(const OpenClOptions& options, std::size_t banks) {
  const Candidate chosen = choose(options);
  info_ = chosen.info;
  device_ = chosen.device;
  context_ = SharedContext::of(device_, options.failed_at);
  queue_ = cl::CommandQueue(context(), device_);
  max_group_size_ = device_.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
  local_bytes_to_try_ =
      gives_more_than_it_reports(device_) ? kLargestLocalBytes : std::min(info_.local_memory_bytes, kLargestLocalBytes);
  if (options.local_memory_bytes != 0) local_bytes_to_try_ = std::min(local_bytes_to_try_, options.local_memory_bytes);
  // A GPU idles for microseconds between launches, which long launches make negligible.
  batch_bytes_ = info_.is_gpu ? std::clamp(info_.global_memory_bytes / 64, 32 * kMiB, 1024 * kMiB) : 16 * kMiB;
  batch_bytes_ = std::min(batch_bytes_, std::max(info_.global_memory_bytes / 8 / banks / options.streams, 2 * kMiB));
  if (options.batch_bytes != 0) batch_bytes_ = options.batch_bytes;

  merges_conditioning_ = options.merge_conditioning.value_or(info_.is_gpu);
  times_variants_ = options.time_variants.value_or(info_.is_gpu);
  native_trig_ = trig_is_accurate();
  shared_program_ = build({"batch", "unpack", "front_end", "measure", "flatten", "staged", "impulses", "level_fit",
                           "excise", "boxcars", "peaks"},
                          {{"GROUP_SIZE", kGroupSize}});
}

bool Device::trig_is_accurate() const {
  constexpr std::size_t kSamples = 1024;
  constexpr std::uint32_t kGoldenStep = 0x9E3779B9;
  constexpr double kTolerance = 2e-6;
  std::vector<Iq> phasors(kSamples);
  const cl::Buffer buffer(context(), CL_MEM_WRITE_ONLY, kSamples * sizeof(Iq));
  kernel(build({"trig_check"}, {}), "sample_circle")({kSamples}, buffer, kGoldenStep);
  queue_.enqueueReadBuffer(buffer, CL_TRUE, 0, kSamples * sizeof(Iq), phasors.data());
  for (std::uint32_t i = 0; i < kSamples; ++i) {
    if (!(std::abs(std::complex<double>(phasors[i]) - unwind(Turns{i * kGoldenStep} << 32)) < kTolerance)) return false;
  }
  return true;
}

cl::Program Device::build(std::initializer_list<std::string_view> files, const Defines& defines,
                          std::string_view preamble) const {
  // Unrolled loops hide a GPU's latency, and only slow a CPU's compiler down.
  std::string text = text_of({{"NATIVE_TRIG", native_trig_}, {"LOADS_IN_FLIGHT", info_.is_gpu ? 8 : 1}});
  text += shared_constants() + text_of(defines);
  text += preamble;
  text += kernel_source("common");
  for (const std::string_view file : files) text += kernel_source(file);
  return *programs_.emplace_back(context_->build(text));
}

bool Device::has_local_memory_for(const cl::Program& program, const char* name) const {
  return fits_local_memory(cl::Kernel(program, name), device_);
}

cl::Buffer Device::allocate_bytes(std::size_t bytes) {
  const std::size_t largest = device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  if (bytes > largest) {
    throw BackendError(fmt::format("the plan needs a buffer of {} MB, and \"{}\" allows {} MB", bytes / kMiB,
                                   info_.name, largest / kMiB));
  }
  // Some drivers would rather move buffers in and out than refuse one.
  buffer_bytes_ += bytes;
  if (buffer_bytes_ > info_.global_memory_bytes) {
    throw BackendError(fmt::format("there is not enough memory for this plan: it needs more than the {} MB of \"{}\"",
                                   info_.global_memory_bytes / kMiB, info_.name));
  }
  cl::Buffer buffer(context(), CL_MEM_READ_WRITE, std::max<std::size_t>(bytes, 1));
  // Drivers find the memory at a buffer's first use, which must not be a job.
  queue_.enqueueFillBuffer(buffer, cl_uchar{0}, 0, 1);
  memory_bytes_ += bytes;
  return buffer;
}

HostMemory Device::pinned(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 1);
  const cl::Buffer buffer(context(), CL_MEM_ALLOC_HOST_PTR, bytes);
  void* memory = queue_.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes);
  memory_bytes_ += bytes;
  return {static_cast<std::byte*>(memory), [buffer, queue = queue_](std::byte* mapped) {
            clEnqueueUnmapMemObject(queue(), buffer(), mapped, 0, nullptr, nullptr);
            clFinish(queue());
          }};
}

HostMemory Device::pageable(std::size_t bytes) {
  memory_bytes_ += bytes;
  return {new std::byte[bytes], std::default_delete<std::byte[]>()};
}

}  // namespace dechirp::opencl
