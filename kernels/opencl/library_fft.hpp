#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <memory>

namespace dechirp::opencl {

/// VkFFT's forward transform of any length, in place, on a buffer of [transform][point].
class LibraryFft {
 public:
  /// The handles must outlive it, and each launch reads `queue` anew. Throws BackendError.
  LibraryFft(const cl_command_queue& queue, cl_mem buffer, std::size_t length, std::size_t capacity);
  ~LibraryFft();

  /// Transforms the first `count`, and may spoil the others.
  void enqueue(std::size_t count);
  /// Of the buffers that the library made for itself.
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dechirp::opencl
