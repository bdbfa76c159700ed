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
};

}  // namespace dechirp::opencl
