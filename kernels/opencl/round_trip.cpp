#include "kernels/opencl/round_trip.hpp"

#include <cstring>
#include <thread>

#include "kernels/opencl/device.hpp"

namespace dechirp {
namespace opencl {
namespace {

using Clock = std::chrono::steady_clock;

class RoundTripTimer {
 public:
  explicit RoundTripTimer(const OpenClOptions& options)
      : device_(options),
        square_(device_.kernel(device_.build({"round_trip"}, {{"GROUP_SIZE", kGroupSize}}), "sample_powers")) {}

  [[nodiscard]] std::string device() const { return device_.info().name; }

  double median_us(Buffers buffers, std::size_t bytes, double seconds) {
    cl::Buffer samples = device_.allocate<std::byte>(bytes);
    cl::Buffer powers = device_.allocate<std::byte>(bytes);
    const auto host_memory = [&] {
      return buffers == Buffers::pinned ? device_.pinned(bytes) : device_.pageable(bytes);
    };
    const HostMemory sent = host_memory();
    const HostMemory received = host_memory();
    std::memset(sent.get(), 1, bytes);
    std::memset(received.get(), 0, bytes);
    trip(samples, powers, sent.get(), received.get(), bytes);

    std::vector<double> times_us;
    const auto end = Clock::now() + std::chrono::duration<double>(seconds);
    while (times_us.size() < 3 || Clock::now() < end) {
      float& last_power = reinterpret_cast<float*>(received.get())[bytes / sizeof(float) - 1] = 0;
      const Clock::time_point start = Clock::now();
      if (buffers == Buffers::per_block) {
        trip({device_.context(), CL_MEM_READ_ONLY, bytes}, {device_.context(), CL_MEM_WRITE_ONLY, bytes}, sent.get(),
             received.get(), bytes);
      } else {
        trip(samples, powers, sent.get(), received.get(), bytes);
      }
      times_us.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
      if (last_power != 2 * 0x101 * 0x101) throw BackendError("a round trip brought back the wrong power");
      std::this_thread::sleep_until(start + std::chrono::milliseconds(1));
    }
    std::ranges::sort(times_us);
    return times_us[times_us.size() / 2];
  }

 private:
  void trip(const cl::Buffer& samples, const cl::Buffer& powers, const std::byte* sent, std::byte* received,
            std::size_t bytes) {
    const cl::CommandQueue& queue = device_.queue();
    queue.enqueueWriteBuffer(samples, CL_FALSE, 0, bytes, sent);
    square_({bytes / sizeof(float) / kGroupSize}, samples, powers);
    queue.enqueueReadBuffer(powers, CL_FALSE, 0, bytes, received);
    queue.finish();
  }

  Device device_;
  Kernel square_;
};

}  // namespace
}  // namespace opencl

RoundTrip make_round_trip(const OpenClOptions& options) {
  const auto timer = opencl::guarded([&] { return std::make_shared<opencl::RoundTripTimer>(options); });
  return {timer->device(), [timer](Buffers buffers, std::size_t bytes, double seconds) {
            return opencl::guarded([&] { return timer->median_us(buffers, bytes, seconds); });
          }};
}

}  // namespace dechirp
