#include "kernels/opencl/shared_context.hpp"

#include <fmt/core.h>

#include "kernels/backend.hpp"

namespace dechirp::opencl {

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
    const cl::Program program(context_, text);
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

}  // namespace dechirp::opencl
