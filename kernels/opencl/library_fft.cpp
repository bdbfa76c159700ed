#include "kernels/opencl/library_fft.hpp"

#include <algorithm>
#include <string>

#include "kernels/backend.hpp"
#include "signal/iq.hpp"

namespace {

/// VkFFT fills all the local memory that a device reports, and has no setting for less. A CPU's driver reports its
/// cache, and the kernel for that much overflows the stacks of the driver's threads.
cl_int modest_device_info(cl_device_id device, cl_device_info what, std::size_t size, void* value, std::size_t* used) {
  constexpr cl_ulong kMostLocalBytes = 64 << 10;
  const cl_int status = clGetDeviceInfo(device, what, size, value, used);
  if (auto* bytes = static_cast<cl_ulong*>(value); status == CL_SUCCESS && what == CL_DEVICE_LOCAL_MEM_SIZE)
    *bytes = std::min(*bytes, kMostLocalBytes);
  return status;
}

}  // namespace

#define VKFFT_BACKEND 3
#define clGetDeviceInfo modest_device_info  // NOLINT(readability-identifier-naming)
#include <vkFFT.h>
#undef clGetDeviceInfo

namespace dechirp::opencl {
namespace {

void check(VkFFTResult result, const std::string& action) {
  if (result != VKFFT_SUCCESS)
    throw BackendError("VkFFT failed to " + action + ", with error " + std::to_string(result));
}

}  // namespace

/// The library keeps pointers to all of these.
struct LibraryFft::State {
  const cl_command_queue& queue;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_mem buffer = nullptr;
  std::uint64_t buffer_bytes = 0;
  VkFFTApplication application{};
};

LibraryFft::LibraryFft(const cl_command_queue& queue, cl_mem buffer, std::size_t length, std::size_t capacity)
    : state_(new State{.queue = queue, .buffer = buffer, .buffer_bytes = length * capacity * sizeof(Iq)}) {
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &state_->device, nullptr);
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &state_->context, nullptr);
  VkFFTConfiguration configuration{};
  configuration.FFTdim = 1;
  configuration.size[0] = length;
  configuration.numberBatches = capacity;
  configuration.makeForwardPlanOnly = 1;
  configuration.device = &state_->device;
  configuration.context = &state_->context;
  configuration.buffer = &state_->buffer;
  configuration.bufferSize = &state_->buffer_bytes;
  check(initializeVkFFT(&state_->application, configuration), "plan " + std::to_string(length) + " points");
}

LibraryFft::~LibraryFft() { deleteVkFFT(&state_->application); }

void LibraryFft::enqueue(std::size_t count) {
  // VkFFT has no setting for a part of its batch, but it sizes each launch from this.
  state_->application.localFFTPlan->actualFFTSizePerAxis[0][1] = count;
  VkFFTLaunchParams launch{};
  cl_command_queue queue = state_->queue;
  launch.commandQueue = &queue;
  check(VkFFTAppend(&state_->application, -1, &launch), "launch");
}

std::size_t LibraryFft::memory_bytes() const {
  const VkFFTApplication& application = state_->application;
  const std::size_t temporary =
      application.configuration.allocateTempBuffer ? *application.configuration.tempBufferSize : 0;
  return temporary + 2 * application.bufferBluesteinSize[0];
}

}  // namespace dechirp::opencl
