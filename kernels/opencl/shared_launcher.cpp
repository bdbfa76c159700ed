#include "kernels/opencl/shared_launcher.hpp"

namespace dechirp::opencl {
namespace {

/// How long the driving stream waits on a round before it looks at the queue again.
constexpr std::chrono::microseconds kLongestLook{200};

template <class Value>
void keep_in(std::vector<Value>& copy, std::span<const Value>& values) {
  copy.assign(values.begin(), values.end());
  values = copy;
}

}  // namespace

void SharedLauncher::KeptResults::keep(const JobResults& results) {
  results_ = results;
  arrays_.resize(results.banks.size());
  for (std::size_t b = 0; b < arrays_.size(); ++b) {
    keep_in(arrays_[b].frames, results_.banks[b].frames);
    keep_in(arrays_[b].peaks, results_.banks[b].peaks);
    keep_in(arrays_[b].rows, results_.banks[b].rows);
    keep_in(arrays_[b].profiles, results_.banks[b].profiles);
  }
}

SharedLauncher::SharedLauncher(const BackendPlan& plan, const OpenClOptions& options, std::uint32_t streams)
    : seats_(streams), launcher_(plan, options, streams) {}

std::span<std::byte> SharedLauncher::free_slot(std::uint32_t stream) const {
  return launcher_.slot(stream, seats_[stream].submitted);
}

void SharedLauncher::submit(std::uint32_t stream, const Job& job) {
  Seat& seat = seats_[stream];
  Lock lock(mutex_);
  seat.jobs[seat.submitted++ % Backend::kSlots] = job;
  queue_.push_back(stream);
  if (!is_driven_ && failure_.empty()) drive(lock, std::nullopt);
  hand_over();
  if (!failure_.empty()) throw BackendError(failure_);
}

const JobResults* SharedLauncher::collect(std::uint32_t stream, std::chrono::microseconds patience) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  Seat& seat = seats_[stream];
  Lock lock(mutex_);
  while (seat.finished == seat.collected && failure_.empty()) {
    if (is_driven_) {
      seat.is_asleep = true;
      seat.wake.wait_until(lock, deadline);
      seat.is_asleep = false;
    } else {
      const auto left = std::chrono::ceil<std::chrono::microseconds>(deadline - Clock::now());
      drive(lock, std::min(left, kLongestLook));
    }
    if (Clock::now() >= deadline) break;
  }
  hand_over();
  if (!failure_.empty()) throw BackendError(failure_);
  return seat.finished == seat.collected ? nullptr : &seat.results[seat.collected++ % Backend::kSlots].get();
}

void SharedLauncher::hand_over() {
  if (is_driven_) return;
  const auto heir =
      std::ranges::find_if(seats_, [](const Seat& seat) { return seat.is_asleep && seat.finished == seat.collected; });
  if (heir != seats_.end()) heir->wake.notify_one();
}

void SharedLauncher::drive(Lock& lock, std::optional<std::chrono::microseconds> patience) {
  is_driven_ = true;
  try {
    guarded([&] {
      launch_queued(lock);
      if (!patience || launcher_.in_flight() == 0) return;
      collect_round(lock, *patience);
      launch_queued(lock);
    });
  } catch (const BackendError& error) {
    if (!lock) lock.lock();
    failure_ = error.what();
    for (Seat& seat : seats_) seat.wake.notify_one();
  }
  is_driven_ = false;
}

void SharedLauncher::launch_queued(Lock& lock) {
  if (queue_.empty() || launcher_.in_flight() == Backend::kSlots) return;
  std::vector<StreamJob>& round = rounds_[launcher_.launched() % Backend::kSlots];
  round.clear();
  // The oldest job always goes, so none waits for ever. A stream's second job waits for its first.
  for (auto place = queue_.begin(); place != queue_.end();) {
    const std::uint32_t stream = *place;
    const Seat& seat = seats_[stream];
    const bool is_served = std::ranges::count(round, stream, &StreamJob::stream) > 0;
    round.push_back(
        {stream, &seat.jobs[seat.launched % Backend::kSlots], launcher_.slot(stream, seat.launched).data()});
    if (round.size() == 1 || (!is_served && launcher_.has_room_for(round))) {
      place = queue_.erase(place);
    } else {
      round.pop_back();
      ++place;
    }
  }
  for (const StreamJob& one : round) ++seats_[one.stream].launched;
  lock.unlock();
  launcher_.launch(round);
  lock.lock();
}

void SharedLauncher::collect_round(Lock& lock, std::chrono::microseconds patience) {
  const std::vector<StreamJob>& round = rounds_[rounds_finished_ % Backend::kSlots];
  lock.unlock();
  const std::span<const JobResults> results = launcher_.collect(patience);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Seat& seat = seats_[round[i].stream];
    seat.results[seat.finished % Backend::kSlots].keep(results[i]);
  }
  lock.lock();
  if (results.empty()) return;
  ++rounds_finished_;
  for (const StreamJob& one : round) {
    ++seats_[one.stream].finished;
    seats_[one.stream].wake.notify_one();
  }
}

}  // namespace dechirp::opencl
