#include "kernels/opencl/queues.hpp"

namespace dechirp::opencl {
namespace {

using Clock = std::chrono::steady_clock;

cl::CommandQueue make_queue(const Device& device, cl_command_queue_properties properties = 0) {
  return {device.context(), device.handle(), properties};
}

template <cl_profiling_info kMoment>
Clock::time_point device_time(const cl::Event& event) {
  return Clock::time_point(std::chrono::nanoseconds(event.getProfilingInfo<kMoment>()));
}

}  // namespace

bool is_complete(const cl::Event& event) {
  const cl_int status = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
  if (status < 0) throw cl::Error(status, "a job on the device");
  return status == CL_COMPLETE;
}

bool JobEvents::are_complete() const {
  return !timed ||
         ((upload() == nullptr || is_complete(upload)) && is_complete(kernels_start) && is_complete(kernels_end));
}

Queues::Queues(Device& device)
    : device_(device),
      plain_{make_queue(device), device.queue(), make_queue(device)},
      profiled_{make_queue(device, CL_QUEUE_PROFILING_ENABLE), make_queue(device, CL_QUEUE_PROFILING_ENABLE),
                make_queue(device, CL_QUEUE_PROFILING_ENABLE)} {}

/// A device that has failed has nothing more to say here.
Queues::~Queues() {
  for (const Set* set : {&plain_, &profiled_}) {
    for (cl_command_queue queue : {set->upload(), set->compute(), set->download()}) clFinish(queue);
  }
}

void Queues::begin_job(bool alone, bool timed, JobEvents& events) {
  alone_ = alone;
  if (events.timed) events = {};
  events.timed = timed;
  const Set* wanted = timed ? &profiled_ : &plain_;
  if (wanted == current_) return;
  if (!alone) link(current_->compute, wanted->compute);
  current_ = wanted;
  device_.use_queue(wanted->compute);
}

void Queues::upload(const cl::Buffer& buffer, std::size_t offset, std::span<const std::byte> bytes, JobEvents& events) {
  const cl::CommandQueue& queue = alone_ ? current_->compute : current_->upload;
  queue.enqueueWriteBuffer(buffer, CL_FALSE, offset, bytes.size(), bytes.data(), nullptr,
                           events.timed ? &events.upload : nullptr);
  has_uploaded_ = true;
}

void Queues::begin_kernels(JobEvents& events) {
  if (std::exchange(has_uploaded_, false) && !alone_) link(current_->upload, current_->compute);
  if (!events.timed) return;
  events.before = Clock::now();
  current_->compute.enqueueMarkerWithWaitList(nullptr, &events.kernels_start);
  events.after = Clock::now();
}

const cl::CommandQueue& Queues::end_kernels(JobEvents& events) {
  if (events.timed) current_->compute.enqueueMarkerWithWaitList(nullptr, &events.kernels_end);
  if (alone_) return current_->compute;
  link(current_->compute, current_->download);
  return current_->download;
}

std::optional<DeviceTimes> Queues::times(const JobEvents& events, const cl::Event& done) {
  if (!events.timed) return std::nullopt;
  // Older versions of rusticl give every command the same stamps.
  if (device_time<CL_PROFILING_COMMAND_END>(done) <= device_time<CL_PROFILING_COMMAND_END>(events.kernels_start)) {
    return std::nullopt;
  }
  // The clocks have their own origins and wander apart. The driver stamped the marker as queued during the call that
  // made it, which bounds the offset; moving it no further than that demands keeps the host's jitter out of it.
  Clock::time_point queued = device_time<CL_PROFILING_COMMAND_QUEUED>(events.kernels_start);
  // Intel's runtime for CPUs leaves that stamp out, and submits the marker in the same call.
  if (queued == Clock::time_point{}) queued = device_time<CL_PROFILING_COMMAND_SUBMIT>(events.kernels_start);
  offset_ = std::clamp(offset_, events.before - queued, events.after - queued);
  const auto end_of = [&](const cl::Event& event) { return device_time<CL_PROFILING_COMMAND_END>(event) + offset_; };

  const Clock::time_point start = end_of(events.kernels_start);
  DeviceTimes times{start, start, start, end_of(events.kernels_end), end_of(done)};
  if (events.upload() != nullptr) {
    times.upload_start = device_time<CL_PROFILING_COMMAND_START>(events.upload) + offset_;
    times.upload_end = end_of(events.upload);
  }
  return times;
}

void Queues::warm_up(const cl::Buffer& buffer, std::byte* host) {
  for (const Set* set : {&plain_, &profiled_}) {
    for (const cl::CommandQueue* queue : {&set->upload, &set->compute, &set->download}) {
      queue->enqueueWriteBuffer(buffer, CL_TRUE, 0, 1, host);
      queue->enqueueReadBuffer(buffer, CL_TRUE, 0, 1, host);
    }
  }
}

void Queues::link(const cl::CommandQueue& earlier, const cl::CommandQueue& later) {
  earlier.enqueueMarkerWithWaitList(nullptr, &link_.front());
  earlier.flush();
  later.enqueueBarrierWithWaitList(&link_);
}

}  // namespace dechirp::opencl
