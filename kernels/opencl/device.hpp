#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/opencl/opencl.hpp"
#include "kernels/opencl/shared_context.hpp"
#include "kernels/opencl/sources.hpp"

namespace dechirp::opencl {

/// Of the kernels whose shapes are not compiled in.
inline constexpr std::uint32_t kGroupSize = 256;

constexpr std::size_t divide_up(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

/// The size of the fewest equal pieces of `count` that are no larger than `limit`, or 1.
constexpr std::uint32_t even_piece(std::size_t count, std::size_t limit) {
  return divide_up(count, divide_up(count, std::max<std::size_t>(limit, 1)));
}

/// How many neighbouring work-items share a sum of `terms`, so that each has about `share` of them.
constexpr std::uint32_t team_for(std::size_t terms, std::size_t share) {
  return std::min<std::size_t>(std::bit_ceil(divide_up(terms, share)), kGroupSize);
}

/// A preamble that defines these as floats.
std::string define_reals(std::span<const std::pair<const char*, double>> reals);

/// Names the call that failed and its error.
std::string describe(const cl::Error& error);

/// Returns `action()`, and reports OpenCL's errors as BackendError.
template <class Action>
decltype(auto) guarded(Action action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    throw BackendError(describe(error));
  } catch (const std::bad_alloc&) {
    throw BackendError("the host has not enough memory for this plan's buffers");
  }
}

struct Groups {
  std::size_t x = 1;
  std::size_t y = 1;
};

/// A kernel, which knows its work-group size and its queue.
class Kernel {
 public:
  Kernel() = default;
  /// Throws BackendError if it needs more local memory than the device has.
  Kernel(const cl::Program& program, const char* name, SharedContext& context, const cl::CommandQueue& queue);

  template <class... Arguments>
  void operator()(Groups groups, const Arguments&... arguments) {
    cl_uint index = 0;
    (set(index++, arguments), ...);
    enqueue(groups);
  }
  [[nodiscard]] std::size_t group_size() const { return group_size_; }

 private:
  template <class T>
  void set(cl_uint index, const T& value) {
    kernel_.setArg(index, value);
  }
  void set(cl_uint index, cl_mem buffer) { kernel_.setArg(index, sizeof(cl_mem), &buffer); }
  void enqueue(Groups groups);

  cl::Kernel kernel_;
  SharedContext* context_ = nullptr;
  const cl::CommandQueue* queue_ = nullptr;
  std::size_t group_size_ = 0;
};

/// Host memory for transfers. Pinned memory is a buffer that stays mapped.
using HostMemory = std::shared_ptr<std::byte>;

/// The chosen device, with the queue that all kernels run on. It counts the memory that it hands out.
class Device {
 public:
  /// `banks` is how many will each take batch buffers.
  explicit Device(const OpenClOptions& options, std::size_t banks = 1);

  [[nodiscard]] const OpenClDevice& info() const { return info_; }
  [[nodiscard]] const cl::Device& handle() const { return device_; }
  [[nodiscard]] const cl::Context& context() const { return context_->handle(); }
  /// Keep the reference, not a copy: `use_queue` changes the queue behind it.
  [[nodiscard]] const cl::CommandQueue& queue() const { return queue_; }
  void use_queue(const cl::CommandQueue& queue) { queue_ = queue; }
  [[nodiscard]] std::size_t max_group_size() const { return max_group_size_; }
  /// The most that a kernel may try to use. On NVIDIA's driver that is more than it reports.
  [[nodiscard]] std::size_t local_bytes_to_try() const { return local_bytes_to_try_; }
  [[nodiscard]] std::size_t batch_bytes() const { return batch_bytes_; }
  [[nodiscard]] bool merges_conditioning() const { return merges_conditioning_; }
  [[nodiscard]] bool times_variants() const { return times_variants_; }
  [[nodiscard]] std::size_t memory_bytes() const { return memory_bytes_; }

  /// Compiles common.cl and the named files as one, after `preamble`. Throws BackendError with the build log.
  [[nodiscard]] cl::Program build(std::initializer_list<std::string_view> files, const Defines& defines,
                                  std::string_view preamble = {}) const;
  [[nodiscard]] Kernel kernel(const cl::Program& program, const char* name) const {
    return kernel(program, name, queue_);
  }
  /// The queue must outlive it.
  [[nodiscard]] Kernel kernel(const cl::Program& program, const char* name, const cl::CommandQueue& queue) const {
    return {program, name, *context_, queue};
  }
  [[nodiscard]] bool has_local_memory_for(const cl::Program& program, const char* name) const;
  /// One of the kernels that all plans share.
  [[nodiscard]] Kernel kernel(const char* name) const { return kernel(shared_program_, name); }

  /// A buffer of undefined contents.
  template <class T>
  cl::Buffer allocate(std::size_t count) {
    return allocate_bytes(count * sizeof(T));
  }
  /// NVIDIA's driver faults on a fill of many gigabytes.
  template <class T>
  cl::Buffer filled(std::size_t count, T value) {
    cl::Buffer buffer = allocate<T>(count);
    queue_.enqueueFillBuffer(buffer, value, 0, count * sizeof(T));
    return buffer;
  }
  /// A null buffer if there are no values.
  template <class T>
  cl::Buffer upload(const std::vector<T>& values) {
    if (values.empty()) return {};
    cl::Buffer buffer = allocate<T>(values.size());
    queue_.enqueueWriteBuffer(buffer, CL_TRUE, 0, values.size() * sizeof(T), values.data());
    return buffer;
  }
  HostMemory pinned(std::size_t bytes);
  /// For room that is seldom needed: its pages cost nothing until they are written.
  HostMemory pageable(std::size_t bytes);
  /// Counts memory that a library allocated.
  void count_memory(std::size_t bytes) { memory_bytes_ += bytes; }

 private:
  cl::Buffer allocate_bytes(std::size_t bytes);
  [[nodiscard]] bool trig_is_accurate() const;

  OpenClDevice info_;
  cl::Device device_;
  std::shared_ptr<SharedContext> context_;
  /// Held, so that like back ends find them compiled.
  mutable std::vector<std::shared_ptr<const cl::Program>> programs_;
  cl::CommandQueue queue_;
  std::size_t max_group_size_ = 0;
  std::size_t local_bytes_to_try_ = 0;
  std::size_t batch_bytes_ = 0;
  std::size_t memory_bytes_ = 0;
  /// The part of that which is on the device.
  std::size_t buffer_bytes_ = 0;
  bool merges_conditioning_ = false;
  bool times_variants_ = false;
  bool native_trig_ = true;
  cl::Program shared_program_;
};

}  // namespace dechirp::opencl
