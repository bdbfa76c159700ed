#include "kernels/opencl/opencl.hpp"

#include <array>
#include <map>
#include <optional>
#include <thread>

#include "kernels/opencl/bank.hpp"
#include "kernels/opencl/chain.hpp"
#include "kernels/opencl/channeliser.hpp"
#include "kernels/opencl/queues.hpp"

namespace dechirp {
namespace opencl {
namespace {

using Clock = std::chrono::steady_clock;

/// A short job ends sooner than a sleeping thread wakes. A long one should not hold a core.
constexpr std::chrono::microseconds kSpinTime{1000};
constexpr std::chrono::microseconds kSleepStep{50};
/// The upload of a short frame.
constexpr std::size_t kIdleUploadBytes = 16 << 10;

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(BackendPlan plan, const OpenClOptions& options)
      : plan_(std::move(plan)),
        spin_time_(kSpinTime / (options.streams * options.streams)),
        device_(options, std::max<std::size_t>(plan_.banks.size(), 1)),
        front_end_(device_, plan_),
        layout_(plan_),
        idle_upload_(device_.allocate<std::byte>(kIdleUploadBytes)),
        host_idle_upload_(device_.pinned(kIdleUploadBytes)),
        queues_(device_) {
    std::fill_n(host_idle_upload_.get(), kIdleUploadBytes, std::byte{});
    if (plan_.input.carries_powers()) powers_.emplace(device_, plan_);
    for (std::size_t b = 0; b < plan_.banks.size(); ++b) {
      if (plan_.banks[b].channeliser) channelisers_.try_emplace(b, device_, plan_, b, front_end_.source(b));
      if (plan_.banks[b].chain) {
        chains_[b] = make_device_chain({device_, plan_.input, plan_.banks[b], spectra_of(b), front_end_.source(b)});
      } else {
        banks_.try_emplace(b, device_, plan_.banks[b], plan_.input.channels, front_end_.source(b), layout_);
      }
    }
    for (Slot& slot : slots_) {
      slot.host_wire = device_.pinned(wire_bytes(plan_.input.slot_samples));
      slot.wire =
          device_.allocate<std::uint32_t>(divide_up(wire_bytes(plan_.input.slot_samples), sizeof(std::uint32_t)));
      slot.host_summary = device_.pinned(layout_.words() * sizeof(std::uint32_t));
      slot.summary = device_.filled(layout_.words(), std::uint32_t{0});
    }
    results_.banks.resize(plan_.banks.size());
    warm_up();
  }

  [[nodiscard]] std::string name() const override { return "opencl"; }
  [[nodiscard]] std::string device() const override { return device_.info().name; }
  [[nodiscard]] std::string method(std::size_t bank) const override {
    return banks_.contains(bank) ? banks_.at(bank).method() : plan_.banks[bank].chain->method();
  }
  [[nodiscard]] std::size_t memory_bytes() const override { return device_.memory_bytes(); }

  std::span<std::byte> free_slot() override {
    return {slots_[submitted_ % kSlots].host_wire.get(), wire_bytes(plan_.input.slot_samples)};
  }

  void submit(const Job& job) override {
    guarded([&] { enqueue(job); });
  }

  const JobResults* collect(std::chrono::microseconds patience) override {
    return guarded([&] { return await_oldest(patience); });
  }

  /// Once the driver's code and data have left the core's caches, a job's calls take five times as long. So it is
  /// given an upload and a launch that do nothing.
  void keep_warm() noexcept override {
    if (submitted_ != collected_) return;
    try {
      device_.queue().enqueueWriteBuffer(idle_upload_, CL_FALSE, 0, kIdleUploadBytes, host_idle_upload_.get());
      front_end_.launch_idly();
      device_.queue().flush();
    } catch (const cl::Error&) {
      return;
    }
  }

 private:
  struct Slot {
    HostMemory host_wire;
    cl::Buffer wire;
    cl::Buffer summary;
    HostMemory host_summary;
    std::uint32_t samples = 0;
    std::uint32_t clipped_before = 0;
    JobEvents events;
    /// Of the job's last read so far.
    cl::Event done;
    bool reading_more = false;
    Clock::time_point spin_until;
  };

  [[nodiscard]] std::size_t wire_bytes(std::size_t samples) const { return samples * plan_.input.sample_bytes(); }

  [[nodiscard]] std::vector<const DeviceSpectra*> spectra_of(std::size_t bank) const {
    if (plan_.banks[bank].chain->spectra == 0) return {};
    return powers_ ? std::vector{&powers_->ring()} : channelisers_.at(bank).spectra();
  }

  /// Some drivers compile a kernel only at its first use. Missing samples leave the rings as they are, and
  /// a silent frame has no peaks.
  void warm_up() {
    Slot& slot = slots_.front();
    device_.queue().finish();
    queues_.warm_up(slot.wire, slot.host_wire.get());
    front_end_.unpack(front_end_.packed({.samples = 1, .missing = true}, slot.wire), slot.summary);
    for (auto& [b, bank] : banks_) {
      front_end_.tune(b, {.tuned = 1});
      bank.warm_up(slot.summary);
    }
    for (auto& [b, channeliser] : channelisers_) channeliser.warm_up();
    device_.queue().enqueueFillBuffer(slot.summary, std::uint32_t{0}, 0, layout_.words() * sizeof(std::uint32_t));
    device_.queue().finish();
  }

  void enqueue(const Job& job) {
    const std::size_t index = submitted_ % kSlots;
    Slot& slot = slots_[index];
    slot.spin_until = Clock::now() + spin_time_;
    slot.reading_more = false;
    slot.samples = job.samples;

    queues_.begin_job(submitted_ == collected_, job.timed, slot.events);
    if (!job.missing && job.samples > 0) {
      queues_.upload(slot.wire, {slot.host_wire.get(), wire_bytes(job.samples)}, slot.events);
    }
    queues_.begin_kernels(slot.events);
    Packed packed = front_end_.packed(job, slot.wire);
    if (powers_) {
      powers_->unpack(job, slot.wire);
    } else if (!banks_.contains(0) || !banks_.at(0).can_unpack(job.banks.front(), job.samples)) {
      front_end_.unpack(std::exchange(packed, {}), slot.summary);
    }
    for (auto& [b, bank] : banks_) {
      front_end_.tune(b, job.banks[b]);
      bank.enqueue(job.banks[b], std::exchange(packed, {}), index, slot.summary);
    }
    for (auto& [b, channeliser] : channelisers_) channeliser.enqueue(job);
    for (auto& [b, chain] : chains_) {
      front_end_.tune(b, job.banks[b]);
      chain->enqueue(job.banks[b], index);
    }
    const cl::CommandQueue& download = queues_.end_kernels(slot.events);
    for (auto& [b, bank] : banks_) bank.read_values(index, download);
    for (auto& [b, chain] : chains_) chain->read(index, download);
    download.enqueueReadBuffer(slot.summary, CL_FALSE, 0, layout_.words() * sizeof(std::uint32_t),
                               slot.host_summary.get(), nullptr, &slot.done);
    download.flush();
    ++submitted_;
  }

  const JobResults* await_oldest(std::chrono::microseconds patience) {
    const Clock::time_point start = Clock::now();
    const std::size_t index = collected_ % kSlots;
    Slot& slot = slots_[index];
    if (!await(slot, start, patience)) return nullptr;
    const std::byte* summary = slot.host_summary.get();
    if (!std::exchange(slot.reading_more, true)) {
      results_.times = queues_.times(slot.events, slot.done);
      bool more = false;
      for (auto& [b, bank] : banks_) more |= bank.read_more_peaks(index, summary, queues_.prompt(), slot.done);
      for (auto& [b, chain] : chains_) more |= chain->read_more_peaks(index, queues_.prompt(), slot.done);
      if (more) {
        queues_.prompt().flush();
        slot.spin_until = Clock::now() + spin_time_;
        if (!await(slot, start, patience)) return nullptr;
      }
    }
    const std::uint32_t clipped = summary_values<std::uint32_t>(summary, 0, 1)[0];
    results_.clipped_samples = clipped - std::exchange(slot.clipped_before, clipped);
    if (results_.clipped_samples > slot.samples * plan_.input.values()) {
      throw BackendError("the device gave a wrong answer: more clipped samples than it was given");
    }
    for (auto& [b, bank] : banks_) results_.banks[b] = bank.take(index, summary);
    for (auto& [b, chain] : chains_) results_.banks[b] = {.chain = &chain->take(index)};
    ++collected_;
    return &results_;
  }

  /// Polls, since a driver's own waits either spin throughout or wake late.
  static bool await(const Slot& slot, Clock::time_point start, std::chrono::microseconds patience) {
    while (true) {
      if (is_complete(slot.done) && slot.events.are_complete()) return true;
      const Clock::time_point now = Clock::now();
      const auto left = patience - std::chrono::duration_cast<std::chrono::microseconds>(now - start);
      if (left.count() <= 0) return false;
      if (now >= slot.spin_until) std::this_thread::sleep_for(std::min(kSleepStep, left));
    }
  }

  BackendPlan plan_;
  /// Many streams have not a core each to spin on, and their jobs wait for one another.
  std::chrono::microseconds spin_time_;
  Device device_;
  FrontEnd front_end_;
  SummaryLayout layout_;
  std::optional<SpectraInput> powers_;
  /// By their places in the plan.
  std::map<std::size_t, Bank> banks_;
  std::map<std::size_t, DeviceChanneliser> channelisers_;
  std::map<std::size_t, std::unique_ptr<DeviceChain>> chains_;
  std::array<Slot, kSlots> slots_;
  cl::Buffer idle_upload_;
  HostMemory host_idle_upload_;
  Queues queues_;
  std::uint64_t submitted_ = 0;
  std::uint64_t collected_ = 0;
  JobResults results_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const BackendPlan& plan, const OpenClOptions& options) {
  return opencl::guarded([&] { return std::make_unique<opencl::OpenClBackend>(plan, options); });
}

}  // namespace dechirp
