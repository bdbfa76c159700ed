#include "kernels/opencl/shared_context.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/backend.hpp"

namespace dechirp::opencl {
namespace {

std::ptrdiff_t place_of(const cl::Device& device, const cl::Platform& platform) {
  std::vector<cl::Device> devices;
  platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
  return std::ranges::find(devices, device(), &cl::Device::get) - devices.begin();
}

}  // namespace

std::shared_ptr<SharedContext> SharedContext::of(const cl::Device& device, Clock::time_point failed_at) {
  static std::mutex list_mutex;
  static std::map<cl_device_id, std::weak_ptr<SharedContext>> latest;
  std::unique_lock list_lock(list_mutex);
  std::shared_ptr<SharedContext> shared = latest[device()].lock();
  if (!shared || shared->made_ <= failed_at) latest[device()] = shared = std::make_shared<SharedContext>();
  // A driver that hangs must hold up only those who wait for this context.
  list_lock.unlock();

  const std::lock_guard lock(shared->mutex_);
  if (shared->context_() == nullptr) {
    shared->device_ = device;
    const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
    shared->takes_turns_ = platform.getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language";
    if (shared->takes_turns_)
      shared->own_preamble_ = fmt::format("__constant int kDevice = {};\n", place_of(device, platform));
    shared->context_ = cl::Context(device);
  }
  return shared;
}

std::shared_ptr<const cl::Program> SharedContext::build(const std::string& text) {
  std::unique_lock list_lock(mutex_);
  std::erase_if(builds_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Build> build = builds_[text].lock();
  if (!build) builds_[text] = build = std::make_shared<Build>();
  list_lock.unlock();

  const std::lock_guard lock(build->mutex);
  if (build->program() == nullptr) {
    const cl::Program program(context_, own_preamble_ + text);
    try {
      program.build("-cl-std=CL1.2 -w");
    } catch (const cl::BuildError&) {
      throw BackendError(fmt::format("a kernel failed to build for \"{}\":\n{}", device_.getInfo<CL_DEVICE_NAME>(),
                                     program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_)));
    }
    build->program = program;
  }
  return {build, &build->program};
}

void SharedContext::launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const cl::NDRange& items,
                           const cl::NDRange& group) {
  if (!takes_turns_) return static_cast<void>(queue.enqueueNDRangeKernel(kernel, cl::NullRange, items, group));
  const std::lock_guard lock(turn_mutex_);
  cl::Event launched;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, items, group, &last_launch_, &launched);
  last_launch_.assign(1, launched);
}

}  // namespace dechirp::opencl
