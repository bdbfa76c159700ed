#include "kernels/opencl/device.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <mutex>
#include <tuple>

#include "kernels/host/noise.hpp"
#include "kernels/host/peak_finder.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::size_t kMiB = 1 << 20;
/// NVIDIA's driver reports 48 KB, and builds kernels with up to this much where the card has it.
constexpr std::size_t kLargestLocalBytes = 227 << 10;

struct Candidate {
  OpenClDevice info;
  cl::Device device;
};

Candidate inspect(const cl::Platform& platform, const cl::Device& device) {
  return {
      {.platform = platform.getInfo<CL_PLATFORM_NAME>(),
       .name = device.getInfo<CL_DEVICE_NAME>(),
       .driver = device.getInfo<CL_DRIVER_VERSION>(),
       .is_gpu = (device.getInfo<CL_DEVICE_TYPE>() & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU,
       .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
       .global_memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
       .local_memory_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()},
      device};
}

/// Integrated GPUs count their compute units generously, so a card with its own memory comes first.
auto merit(const Candidate& candidate) {
  const cl::Device& device = candidate.device;
  return std::tuple(candidate.info.is_gpu, device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE,
                    candidate.info.compute_units * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
}

/// Some loaders cut this list of drivers up where it lies, which would hide all but the first from child processes.
cl_uint count_platforms() {
  static std::mutex environment_mutex;
  const std::lock_guard lock(environment_mutex);
  constexpr const char* kDrivers = "OCL_ICD_FILENAMES";
  const char* value = std::getenv(kDrivers);
  const std::string drivers = value != nullptr ? value : "";
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (value != nullptr && drivers != value) setenv(kDrivers, drivers.c_str(), 1);
  return status == CL_SUCCESS ? count : 0;
}

/// Best first.
std::vector<Candidate> candidates() {
  if (count_platforms() == 0) throw BackendError("no OpenCL driver is installed");
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<Candidate> found;
  std::string failures;
  for (const cl::Platform& platform : platforms) {
    try {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) found.push_back(inspect(platform, device));
    } catch (const cl::Error& error) {
      failures += "; " + describe(error);  // One broken driver must not hide the others' devices.
    }
  }
  if (found.empty()) throw BackendError("no OpenCL driver offers a device" + failures);
  std::ranges::stable_sort(found, std::greater{}, merit);
  return found;
}

Candidate choose(const OpenClOptions& options) {
  std::string names;
  for (const Candidate& candidate : candidates()) {
    const OpenClDevice& info = candidate.info;
    if ((info.is_gpu || !options.require_gpu) && info.name.find(options.device) != std::string::npos) return candidate;
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", info.name);
  }
  throw BackendError(fmt::format("there is no OpenCL {}{}, only {}", options.require_gpu ? "GPU" : "device",
                                 options.device.empty() ? "" : " with \"" + options.device + "\" in its name", names));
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
                                                  {"SWAMPED_RATIO", kSwampedRatio},
                                                  {"RINGING_SHARE", kRingingShare},
                                                  {"NOTCHED_LEVEL_MARGIN", kNotchedLevelMargin}};
  std::string text = text_of(integers);
  for (const auto& [name, value] : reals) text += fmt::format("#define {} {:.9e}f\n", name, value);
  return text;
}

static_assert(kNoiseFrames == 32 && kGroupSize == 2 * kMaxSegments, "flatten.cl divides its work by these");

}  // namespace

std::string describe(const cl::Error& error) {
  const cl_int code = error.err();
  const bool exhausted =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  return fmt::format("{} failed with OpenCL error {}{}", error.what(), code,
                     exhausted ? ": there is not enough memory for this plan" : "");
}

Kernel::Kernel(const cl::Program& program, const char* name, const cl::CommandQueue& queue)
    : kernel_(program, name),
      queue_(&queue),
      group_size_(kernel_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(queue.getInfo<CL_QUEUE_DEVICE>())[0]) {}

void Kernel::enqueue(Groups groups) {
  queue_->enqueueNDRangeKernel(kernel_, cl::NullRange, {groups.x * group_size_, groups.y}, {group_size_, 1});
}

Device::Device(const OpenClOptions& options, std::size_t banks) {
  const Candidate chosen = choose(options);
  info_ = chosen.info;
  device_ = chosen.device;
  context_ = cl::Context(device_);
  queue_ = cl::CommandQueue(context_, device_);
  max_group_size_ = device_.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
  if (max_group_size_ < kGroupSize) {
    throw BackendError(fmt::format("\"{}\" runs work-groups of at most {}, and the kernels need {}", info_.name,
                                   max_group_size_, kGroupSize));
  }
  local_bytes_to_try_ = info_.is_gpu ? kLargestLocalBytes : std::min(info_.local_memory_bytes, kLargestLocalBytes);
  if (options.local_memory_bytes != 0) local_bytes_to_try_ = std::min(local_bytes_to_try_, options.local_memory_bytes);
  // A GPU idles for microseconds between launches, which long launches make negligible.
  batch_bytes_ = info_.is_gpu ? std::clamp(info_.global_memory_bytes / 64, 32 * kMiB, 1024 * kMiB) : 16 * kMiB;
  batch_bytes_ = std::min(batch_bytes_, std::max(info_.global_memory_bytes / 8 / banks, 2 * kMiB));
  if (options.batch_bytes != 0) batch_bytes_ = options.batch_bytes;

  merges_conditioning_ = options.merge_conditioning.value_or(info_.is_gpu);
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
  const cl::Buffer buffer(context_, CL_MEM_WRITE_ONLY, kSamples * sizeof(Iq));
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
  cl::Program program(context_, text);
  try {
    program.build("-cl-std=CL1.2 -w");
  } catch (const cl::BuildError&) {
    throw BackendError(fmt::format("a kernel failed to build for \"{}\":\n{}", info_.name,
                                   program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_)));
  }
  return program;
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
  cl::Buffer buffer(context_, CL_MEM_READ_WRITE, std::max<std::size_t>(bytes, 1));
  // Drivers find the memory at a buffer's first use, which must not be a job.
  queue_.enqueueFillBuffer(buffer, cl_uchar{0}, 0, 1);
  memory_bytes_ += bytes;
  return buffer;
}

HostMemory Device::pinned(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 1);
  const cl::Buffer buffer(context_, CL_MEM_ALLOC_HOST_PTR, bytes);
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

std::vector<dechirp::OpenClDevice> dechirp::opencl_devices() {
  std::vector<OpenClDevice> devices;
  for (const auto& candidate : opencl::guarded(opencl::candidates)) devices.push_back(candidate.info);
  return devices;
}

dechirp::OpenClDevice dechirp::choose_opencl_device(const OpenClOptions& options) {
  return opencl::guarded([&] { return opencl::choose(options).info; });
}
