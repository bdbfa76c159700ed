#pragma once

#include <array>
#include <span>

#include "kernels/opencl/device.hpp"

// One round of launches can serve a job of each of several streams. Their samples, frames and spans lie end to end, and
// lists tell the kernels whose each is.
namespace dechirp::opencl {

struct StreamJob {
  std::uint32_t stream = 0;
  const Job* job = nullptr;
  /// In pinned memory.
  const std::byte* samples = nullptr;
};

/// What one of those asks of one bank.
struct BankPart {
  std::uint32_t stream = 0;
  const BankJob* job = nullptr;
};

/// A list that the host writes for the kernels of each round.
template <class Entry>
class LaunchList {
 public:
  /// With no `room`, as for one stream, it must not be used.
  LaunchList(Device& device, std::size_t room) : queue_(&device.queue()) {
    if (room == 0) return;
    buffer_ = device.allocate<Entry>(room);
    for (HostMemory& memory : host_) memory = device.pinned(room * sizeof(Entry));
  }

  /// Each slot has its own memory, because the last upload may be under way.
  void begin(std::size_t slot) {
    entries_ = reinterpret_cast<Entry*>(host_[slot].get());
    size_ = 0;
  }
  void add(const Entry& entry) { entries_[size_++] = entry; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  /// For the launches that follow. It must not be empty.
  cl_mem upload() {
    queue_->enqueueWriteBuffer(buffer_, CL_FALSE, 0, size_ * sizeof(Entry), entries_);
    return buffer_();
  }

 private:
  const cl::CommandQueue* queue_;
  cl::Buffer buffer_;
  std::array<HostMemory, Backend::kSlots> host_;
  Entry* entries_ = nullptr;
  std::uint32_t size_ = 0;
};

}  // namespace dechirp::opencl
