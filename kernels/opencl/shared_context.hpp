#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/opencl/api.hpp"

namespace dechirp::opencl {

/// A device's context and its compiled programs, for all the back ends of a process. A GPU runs the queues of one
/// context side by side, where it would give separate contexts turns. Any thread may call it.
class SharedContext {
 public:
  using Clock = std::chrono::steady_clock;

  /// One that is in use, if it was made after `failed_at`, or else a new one.
  static std::shared_ptr<SharedContext> of(const cl::Device& device, Clock::time_point failed_at);

  [[nodiscard]] const cl::Context& handle() const { return context_; }
  /// The same text is compiled once, for as long as anyone holds the result. Throws BackendError with the build log.
  std::shared_ptr<const cl::Program> build(const std::string& text);
  void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const cl::NDRange& items,
              const cl::NDRange& group);

 private:
  struct Build {
    std::mutex mutex;
    cl::Program program;
  };

  Clock::time_point made_ = Clock::now();
  cl::Device device_;
  /// Guards the making of the context, and then the list of builds.
  std::mutex mutex_;
  cl::Context context_;
  std::map<std::string, std::weak_ptr<Build>> builds_;
  /// PoCL 3.1 aborts if a kernel starts on a wider grid than ever before while it runs for other queues or
  /// devices. So there each launch waits for the one before, and each device has programs of its own.
  bool takes_turns_ = false;
  std::string own_preamble_;
  std::mutex turn_mutex_;
  std::vector<cl::Event> last_launch_;
};

}  // namespace dechirp::opencl
