#include "kernels/opencl/launcher.hpp"

#include <thread>

namespace dechirp::opencl {
namespace {

/// A short job ends sooner than a sleeping thread wakes. A long one should not hold a core.
constexpr std::chrono::microseconds kSpinTime{1000};
/// For up to this many launchers on a device. More sleep longer, so that together they poll no more often.
constexpr std::chrono::microseconds kSleepStep{50};
constexpr std::uint32_t kPromptLaunchers = 8;
/// The upload of a short frame.
constexpr std::size_t kIdleUploadBytes = 16 << 10;
/// Each stream's samples start at a multiple of this on the device.
constexpr std::size_t kWireAlignment = 256;

}  // namespace

Launcher::Launcher(BackendPlan plan, const OpenClOptions& options, std::uint32_t streams)
    : plan_(std::move(plan)),
      spin_time_(kSpinTime / (options.streams * options.streams)),
      sleep_step_(kSleepStep * divide_up(options.streams, kPromptLaunchers)),
      device_(options, std::max<std::size_t>(plan_.banks.size(), 1)),
      front_end_(device_, plan_, streams),
      layout_(plan_),
      clipped_(layout_, streams),
      idle_upload_(device_.allocate<std::byte>(kIdleUploadBytes)),
      host_idle_upload_(device_.pinned(kIdleUploadBytes)),
      queues_(device_),
      results_(streams, {.banks = std::vector<BankResults>(plan_.banks.size())}) {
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
  const std::size_t slot_bytes = wire_bytes(plan_.input.slot_samples);
  while (slots_.size() < streams * Backend::kSlots) slots_.push_back(device_.pinned(slot_bytes));
  for (Round& round : rounds_) {
    round.wire =
        device_.allocate<std::uint32_t>(divide_up(slot_bytes + (streams - 1) * kWireAlignment, sizeof(std::uint32_t)));
    round.host_summary = device_.pinned(layout_.words() * sizeof(std::uint32_t));
    round.summary = device_.filled(layout_.words(), std::uint32_t{0});
  }
  warm_up();
}

std::string Launcher::method(std::size_t bank) const {
  return banks_.contains(bank) ? banks_.at(bank).method() : plan_.banks[bank].chain->method();
}

std::span<std::byte> Launcher::slot(std::uint32_t stream, std::uint64_t job) const {
  return {slots_[stream * Backend::kSlots + job % Backend::kSlots].get(), wire_bytes(plan_.input.slot_samples)};
}

std::vector<const DeviceSpectra*> Launcher::spectra_of(std::size_t bank) const {
  if (plan_.banks[bank].chain->spectra == 0) return {};
  return powers_ ? std::vector{&powers_->ring()} : channelisers_.at(bank).spectra();
}

std::span<const BankPart> Launcher::parts_of(std::span<const StreamJob> jobs, std::size_t bank) {
  parts_.clear();
  for (const StreamJob& one : jobs) parts_.push_back({one.stream, &one.job->banks[bank]});
  return parts_;
}

/// Some drivers compile a kernel only at its first use. Missing samples leave the rings as they are, and
/// a silent frame has no peaks.
void Launcher::warm_up() {
  const Round& round = rounds_.front();
  device_.queue().finish();
  queues_.warm_up(round.wire, slots_.front().get());
  const Job nothing{.samples = 1, .missing = true};
  const BankJob one_output{.tuned = 1};
  front_end_.unpack(std::array{front_end_.packed({.job = &nothing}, round.wire, 0)}, 0, round.summary);
  for (auto& [b, bank] : banks_) {
    front_end_.tune(b, std::array{BankPart{0, &one_output}}, 0);
    bank.warm_up(round.summary);
  }
  for (auto& [b, channeliser] : channelisers_) channeliser.warm_up();
  device_.queue().enqueueFillBuffer(round.summary, std::uint32_t{0}, 0, layout_.words() * sizeof(std::uint32_t));
  device_.queue().finish();
}

/// Once the driver's code and data have left the core's caches, a job's calls take five times as long. So it is
/// given an upload and a launch that do nothing.
void Launcher::keep_warm() noexcept {
  if (in_flight() > 0) return;
  try {
    device_.queue().enqueueWriteBuffer(idle_upload_, CL_FALSE, 0, kIdleUploadBytes, host_idle_upload_.get());
    front_end_.launch_idly();
    device_.queue().flush();
  } catch (const cl::Error&) {
    return;
  }
}

bool Launcher::has_room_for(std::span<const StreamJob> jobs) {
  std::size_t samples = 0;
  for (const StreamJob& one : jobs) samples += one.job->samples;
  return samples <= plan_.input.slot_samples && std::ranges::all_of(banks_, [&](const auto& bank) {
           return bank.second.has_room_for(parts_of(jobs, bank.first));
         });
}

void Launcher::upload(std::span<const StreamJob> jobs, Round& round) {
  round.served.clear();
  packed_.clear();
  for (std::size_t offset = 0; const StreamJob& one : jobs) {
    const std::size_t bytes = one.job->missing ? 0 : wire_bytes(one.job->samples);
    if (bytes > 0) queues_.upload(round.wire, offset, {one.samples, bytes}, round.events);
    round.served.push_back({one.stream, one.job->samples});
    packed_.push_back(front_end_.packed(one, round.wire, bytes > 0 ? offset / sizeof(std::uint32_t) : 0));
    offset += divide_up(bytes, kWireAlignment) * kWireAlignment;
  }
}

void Launcher::launch(std::span<const StreamJob> jobs) {
  const std::size_t index = launched_ % Backend::kSlots;
  Round& round = rounds_[index];
  round.spin_until = Clock::now() + spin_time_;
  round.reading_more = false;

  queues_.begin_job(in_flight() == 0, std::ranges::any_of(jobs, &Job::timed, &StreamJob::job), round.events);
  upload(jobs, round);
  queues_.begin_kernels(round.events);
  const Job& first = *jobs.front().job;
  Packed left_to_bank;
  if (powers_) {
    powers_->unpack(first, round.wire);
  } else if (jobs.size() == 1 && banks_.contains(0) && banks_.at(0).can_unpack(first.banks.front(), first.samples)) {
    left_to_bank = packed_.front();
  } else {
    front_end_.unpack(packed_, index, round.summary);
  }
  for (auto& [b, bank] : banks_) {
    const std::span<const BankPart> parts = parts_of(jobs, b);
    front_end_.tune(b, parts, index);
    bank.enqueue(parts, std::exchange(left_to_bank, {}), index, round.summary);
  }
  for (auto& [b, channeliser] : channelisers_) channeliser.enqueue(first);
  for (auto& [b, chain] : chains_) {
    front_end_.tune(b, parts_of(jobs, b), index);
    chain->enqueue(first.banks[b], index);
  }
  const cl::CommandQueue& download = queues_.end_kernels(round.events);
  for (auto& [b, bank] : banks_) bank.read_values(index, download);
  for (auto& [b, chain] : chains_) chain->read(index, download);
  download.enqueueReadBuffer(round.summary, CL_FALSE, 0, layout_.words() * sizeof(std::uint32_t),
                             round.host_summary.get(), nullptr, &round.done);
  download.flush();
  ++launched_;
}

std::span<const JobResults> Launcher::collect(std::chrono::microseconds patience) {
  const Clock::time_point start = Clock::now();
  const std::size_t index = collected_ % Backend::kSlots;
  Round& round = rounds_[index];
  if (!await(round, start, patience)) return {};
  const std::byte* summary = round.host_summary.get();
  const std::span<JobResults> results = std::span(results_).first(round.served.size());
  if (!std::exchange(round.reading_more, true)) {
    const std::optional<DeviceTimes> times = queues_.times(round.events, round.done);
    for (JobResults& own : results) own.times = times;
    bool more = false;
    for (auto& [b, bank] : banks_) more |= bank.read_more_peaks(index, summary, queues_.prompt(), round.done);
    for (auto& [b, chain] : chains_) more |= chain->read_more_peaks(index, queues_.prompt(), round.done);
    if (more) {
      queues_.prompt().flush();
      round.spin_until = Clock::now() + spin_time_;
      if (!await(round, start, patience)) return {};
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].clipped_samples = clipped_.take(index, summary, round.served[i].stream);
    if (results[i].clipped_samples > round.served[i].samples * plan_.input.values()) {
      throw BackendError("the device gave a wrong answer: more clipped samples than it was given");
    }
  }
  for (auto& [b, bank] : banks_) {
    for (std::size_t i = 0; const BankResults& own : bank.take(index, summary)) results[i++].banks[b] = own;
  }
  for (auto& [b, chain] : chains_) results.front().banks[b] = {.chain = &chain->take(index)};
  ++collected_;
  return results;
}

/// Polls, since a driver's own waits either spin throughout or wake late.
bool Launcher::await(const Round& round, Clock::time_point start, std::chrono::microseconds patience) const {
  while (true) {
    if (is_complete(round.done) && round.events.are_complete()) return true;
    const Clock::time_point now = Clock::now();
    const auto left = patience - std::chrono::duration_cast<std::chrono::microseconds>(now - start);
    if (left.count() <= 0) return false;
    if (now >= round.spin_until) std::this_thread::sleep_for(std::min(sleep_step_, left));
  }
}

}  // namespace dechirp::opencl
