#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kernels/opencl/opencl.hpp"

namespace dechirp {

/// Streams on one device that are expected to have the same plan. Their back ends share buffers and launches.
class LikeStreams {
 public:
  explicit LikeStreams(std::uint32_t count) : count_(count) {}

  /// How many of them share one set of buffers. That is 1 if the plan has a chain.
  [[nodiscard]] std::uint32_t group_size(const BackendPlan& plan, const OpenClDevice& device) const;
  /// As make_opencl_backend, for one of the streams, on any thread. It shares only with those whose plan is the same.
  std::unique_ptr<Backend> make_backend(const BackendPlan& plan, const OpenClOptions& options);

 private:
  struct Group;

  std::uint32_t count_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Group>> groups_;
};

}  // namespace dechirp
