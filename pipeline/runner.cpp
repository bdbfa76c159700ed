#include "pipeline/runner.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "dechirp/error.hpp"
#include "pipeline/planning/history_size.hpp"

namespace dechirp {
namespace {

/// What the slowest GPU and the slowest, busiest CPU get through, in trial-samples a second.
constexpr double kSlowestGpu = 1e9;
constexpr double kSlowestCpu = 2e7;
constexpr double kLongestCpuPauseS = 30;
/// Streams on one device wait for each other's calls to the driver, which on an overloaded host take this long.
constexpr double kWaitForEachStreamS = 0.01;
/// A longer pause between two waits is this program's own, as after SIGSTOP, and is not held against a device.
constexpr std::chrono::milliseconds kLongestTurn{100};
/// More often gains nothing.
constexpr std::chrono::microseconds kWarmingInterval{180};

bool suits(const Settings& settings, double center_hz) {
  return center_hz == settings.input.center_frequency_hz || !depends_on_center(settings);
}

}  // namespace

Runner::Runner(BuildOrder first, History& history, ResultSink& sink, Tallies& tallies, bool offline)
    : history_(history),
      sink_(sink),
      tallies_(tallies),
      offline_(offline),
      common_(std::move(first)),
      plans_(*common_.workers),
      latest_center_hz_(common_.settings->input.center_frequency_hz) {
  rebuilder_.start(Purpose::first, common_);
  while (!rebuilder_.wait(std::chrono::seconds(1))) {
  }
  adopt(rebuilder_.take());
  if (compute_.device_failure.empty()) return;
  ++failovers_;
  rebuilder_.device_failed(compute_.settings->compute);
}

/// A device may have hung, or be slow to give its memory back.
Runner::~Runner() {
  if (compute_.place != Compute::Place::host) rebuilder_.retire(std::move(compute_.backend));
}

void Runner::follow(Place latest, double center_frequency_hz, bool open) {
  latest_ = latest;
  latest_center_hz_ = center_frequency_hz;
  open_ = open;
}

bool Runner::prepare_for(double center_hz) {
  return suits(*compute_.settings, center_hz) || plans_.prepare(*compute_.settings, center_hz);
}

std::optional<std::string> Runner::refusal_at(double center_hz) {
  return suits(*compute_.settings, center_hz) ? std::nullopt : plans_.refusal(*compute_.settings, center_hz);
}

void Runner::start() {
  try {
    if (!in_flight()) submit();
  } catch (const BackendError& error) {
    fail_over(error);
  }
}

bool Runner::advance(std::chrono::microseconds patience) {
  tend_builds();
  try {
    submit();
    if (in_flight()) {
      collect(patience);
      submit();
    } else if (!compute_.backend || history_.waiting() != nullptr) {
      rebuilder_.wait(patience);
    }
  } catch (const BackendError& error) {
    fail_over(error);
  }
  return in_flight() || changing_over_ || !compute_.backend || history_.waiting() != nullptr;
}

void Runner::keep_warm() {
  const Clock::time_point now = Clock::now();
  if (!compute_.backend || compute_.place != Compute::Place::gpu || now < next_warming_) return;
  compute_.backend->keep_warm();
  next_warming_ = now + kWarmingInterval;
}

void Runner::submit() {
  if (!compute_.backend || changing_over_) return;
  while (run_ || (history_.waiting() != nullptr && begin(history_.waiting()->epoch))) {
    const bool closed = !open_ || run_->epoch().number != latest_.epoch;
    if (!run_->in_flight()) last_wait_ = Clock::now();
    run_->submit(closed);
    if (!closed || run_->in_flight()) return;
    run_->flush();
    run_.reset();
  }
}

/// Returns false while the epoch has to wait for a build.
bool Runner::begin(const Epoch& epoch) {
  const double center_hz = epoch.center_frequency_hz;
  // The old searches do not wait for a reload, whatever centre it is being built for.
  const bool awaits_build =
      rebuilder_.purpose() == Purpose::replacement && !suits(*rebuilder_.order().settings, center_hz);
  if (suits(*compute_.settings, center_hz) && !awaits_build) {
    run_.emplace(epoch, wanted_banks(), history_, compute_, sink_, tallies_);
  } else if (rebuilder_.purpose().value_or(Purpose::retry) == Purpose::retry) {
    spdlog::info("rebuilding the searches for a centre frequency of {} Hz", center_hz);
    build(Purpose::replacement, *compute_.settings, center_hz);
  }
  return run_.has_value();
}

void Runner::collect(std::chrono::microseconds patience) {
  const bool finished = run_->collect(patience);
  const Clock::time_point now = Clock::now();
  const auto waited = std::min<Clock::duration>(now - std::exchange(last_wait_, now), patience + kLongestTurn);
  const std::uint64_t others_served = compute_.backend->others_served();
  const bool has_moved = std::exchange(others_served_, others_served) != others_served;
  waited_s_ = finished || has_moved ? 0 : waited_s_ + std::chrono::duration<double>(waited).count();
  const Settings& settings = *compute_.settings;
  if (finished) {
    // A span of spectra can be gigabytes. Offline there is no reload, so nothing takes over from the CPU.
    const bool is_final = offline_ && settings.input.carries_powers() && compute_.place == Compute::Place::host &&
                          compute_.device_failure.empty();
    history_.trim(run_->samples_to_keep(samples_within_limit(settings.input, settings.input.history_s), !is_final));
  } else if (compute_.place != Compute::Place::host &&
             waited_s_ > settings.compute.timeout_s.value_or(longest_job_s())) {
    throw BackendError(fmt::format("it hung: a job was not done after {:.2g} s", waited_s_));
  }
}

/// A GPU gets half of the time that the history can bridge.
double Runner::longest_job_s() const {
  if (compute_.place != Compute::Place::gpu) return kLongestCpuPauseS + run_->work_in_flight() / kSlowestCpu;
  const Settings& settings = *compute_.settings;
  return std::clamp(settings.input.buffer_s / 2, 0.5, 5.0) +
         kWaitForEachStreamS * (settings.compute.streams_on_device - 1) + run_->work_in_flight() / kSlowestGpu;
}

void Runner::fail_over(const BackendError& error) {
  if (compute_.place == Compute::Place::host || !compute_.settings->compute.failover) throw error;
  if (run_) run_->abandon();
  waited_s_ = 0;
  changing_over_ = false;
  reloads_building_ = 0;
  compute_.device_failure = error.what();
  rebuilder_.retire(std::move(compute_.backend));
  build(Purpose::replacement, *compute_.settings, compute_.settings->input.center_frequency_hz);
  rebuilder_.device_failed(compute_.settings->compute);
  ++failovers_;
  report(Event::Kind::failover, fmt::format("{}: {}", device_name_, error.what()));
}

void Runner::reload(const Settings& settings) {
  next_settings_ = settings;
  next_settings_->input = common_.settings->input;
  ++reloads_owed_;
}

void Runner::tend_builds() {
  changing_over_ = rebuilder_.wait({});
  if (changing_over_ && !in_flight()) finish_build();
  if (changing_over_) return;
  const std::optional<Purpose> building = rebuilder_.purpose();
  if (next_settings_ && building.value_or(Purpose::retry) == Purpose::retry) {
    reloads_building_ = reloads_owed_;
    build(Purpose::reload, *next_settings_, run_ ? run_->epoch().center_frequency_hz : latest_center_hz_);
  } else if (!building && !compute_.device_failure.empty() && rebuilder_.is_retry_due()) {
    build(Purpose::retry, *compute_.settings, compute_.settings->input.center_frequency_hz);
  }
}

/// Once a device has failed, only a retry goes near it.
void Runner::build(Purpose purpose, const Settings& settings, double center_hz) {
  BuildOrder order = common_;
  if (&settings == compute_.settings.get() && center_hz == settings.input.center_frequency_hz) {
    order.settings = compute_.settings;
    order.searches = compute_.searches;
  } else {
    const auto retuned = std::make_shared<Settings>(settings);
    retuned->input.center_frequency_hz = center_hz;
    order.settings = retuned;
    if (&settings == compute_.settings.get()) order.searches = plans_.find(center_hz);
  }
  order.had_device = compute_.place != Compute::Place::host &&
                     settings.compute.device == compute_.settings->compute.device &&
                     settings.compute.device_index == compute_.settings->compute.device_index &&
                     settings.compute.backend == compute_.settings->compute.backend;
  order.device_only = purpose == Purpose::retry;
  if (!order.device_only) order.device_failure = compute_.device_failure;
  rebuilder_.start(purpose, std::move(order));
}

void Runner::finish_build() {
  const Purpose purpose = rebuilder_.purpose().value();
  const bool was_on_fallback = !compute_.device_failure.empty();
  const int answers = std::exchange(reloads_building_, 0);
  changing_over_ = false;
  // The radio was retuned meanwhile. The reload is still owed, so it is built again.
  if (run_ && !suits(*rebuilder_.order().settings, run_->epoch().center_frequency_hz)) return rebuilder_.cancel();
  reloads_owed_ -= answers;
  if (reloads_owed_ == 0) next_settings_.reset();

  Compute built;
  try {
    built = rebuilder_.take();
  } catch (const std::exception& error) {
    if (purpose == Purpose::reload) return report(Event::Kind::reload_failed, error.what(), answers);
    if (purpose == Purpose::retry) {
      const double wait_s = rebuilder_.device_failed(compute_.settings->compute);
      return spdlog::warn("the device still fails, and will be tried again in {:.3g} s: {}", wait_s, error.what());
    }
    if (!compute_.backend || dynamic_cast<const InputError*>(&error) == nullptr) throw;
    // The epoch was taken in for searches that a reload has since replaced.
    const Stretch* const oldest = history_.waiting();
    if (oldest == nullptr ||
        oldest->epoch.center_frequency_hz != rebuilder_.order().settings->input.center_frequency_hz)
      return;
    for (const Stretch& run : history_.shed({}, {oldest->epoch.number + 1, 0})) {
      tallies_.drop(sink_, {run.epoch.number, run.index}, run.samples, error.what());
    }
    return;
  }

  if (purpose == Purpose::reload) plans_.clear();
  adopt(std::move(built));
  reloads_ += answers;
  report(Event::Kind::reload, "", answers);
  if (purpose == Purpose::retry) report(Event::Kind::recovery, device_name_);
  if (!was_on_fallback && !compute_.device_failure.empty()) {
    rebuilder_.device_failed(compute_.settings->compute);
    ++failovers_;
    report(Event::Kind::failover, compute_.device_failure);
  }
}

void Runner::adopt(Compute compute) {
  const bool was_on_device = compute_.place != Compute::Place::host;
  rebuilder_.retire(std::move(compute_.backend));
  compute_ = std::move(compute);
  if (depends_on_center(*compute_.settings)) plans_.keep(*compute_.settings, compute_.searches);
  backend_name_ = compute_.backend->name();
  device_name_ = compute_.backend->device();
  if (!was_on_device && compute_.place != Compute::Place::host) rebuilder_.device_started();
  history_.reserve(Backend::kSlots * compute_.plan.input.slot_samples);
  if (run_) run_->resume(wanted_banks());
  std::erase_if(tallies_.searches, [&](const auto& tally) {
    return std::ranges::count(compute_.settings->searches, tally.first, &SearchSettings::name) == 0;
  });
}

void Runner::report(Event::Kind kind, const std::string& detail, int times) {
  const Place place = run_ ? Place{run_->epoch().number, run_->settled()} : latest_;
  for (int i = 0; i < times; ++i)
    sink_.on_event({.kind = kind, .epoch = place.epoch, .index = place.index, .detail = detail});
}

void Runner::want(SearchPlan::Role role, const std::string& name, bool wanted) {
  if (wanted) {
    wanted_arrays_.emplace(role, name);
  } else {
    wanted_arrays_.erase({role, name});
  }
  if (role == SearchPlan::Role::power) tallies_.searches[name].wants_power = wanted;
  if (!run_) return;
  const std::vector<bool> banks = wanted_banks();
  for (std::size_t bank = 0; bank < banks.size(); ++bank) run_->want(bank, banks[bank]);
}

std::vector<bool> Runner::wanted_banks() const {
  std::vector<bool> banks;
  for (const SearchPlan& plan : *compute_.searches) {
    banks.push_back(plan.role == SearchPlan::Role::detections ||
                    wanted_arrays_.contains({plan.role, plan.settings.name}));
  }
  return banks;
}

void Runner::describe(Status& status) const {
  status.backend = backend_name_;
  status.device = device_name_;
  // A device that is late with a job is failed over instead.
  const bool is_stuck = in_flight() ? compute_.place == Compute::Place::host && waited_s_ > longest_job_s()
                                    : history_.waiting() != nullptr && rebuilder_.is_overdue();
  status.healthy = !is_stuck;
  status.on_fallback = !compute_.device_failure.empty();
  status.failovers = failovers_;
  status.reloads = reloads_;
}

}  // namespace dechirp
