#include "dumps/dumper.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <utility>

#include "dechirp/error.hpp"
#include "dumps/dump_queue.hpp"
#include "dumps/requests.hpp"
#include "dumps/triggers.hpp"
#include "pipeline/planning/dump_window.hpp"

namespace dechirp {
namespace {

using DumpClock = std::chrono::steady_clock;
using DumpCallback = std::function<void(const DumpOutcome&)>;

constexpr std::size_t kMaxUnwrittenDumps = 256;
/// Bounds a dump's annotations, and the detections remembered for them.
constexpr std::size_t kMaxAnnotations = 10'000;
/// Bounds the bookkeeping when blocks are tiny.
constexpr std::size_t kMaxDumpExcerpts = 1U << 18U;
/// Open dumps look at the history this often, unless something has happened.
constexpr std::chrono::milliseconds kGatherInterval{5};
/// When the stream stands still for this long, open dumps are written with what they have.
constexpr std::chrono::seconds kStandstill{2};
constexpr std::chrono::milliseconds kLastDumpsPatience{400};
constexpr const char* kNotHeld = "the history holds none of its samples: they were lost, dropped, or are too old";

/// A dump that is still gathering samples and triggers.
struct OpenDump {
  Dump dump{};
  /// The part of it that has been asked of the history.
  std::int64_t taken_first = 0;
  std::int64_t taken_end = 0;
  /// It waits until the stream reaches this index, after which no trigger can overlap it.
  std::int64_t closing_index = 0;
  /// Then a triggered one waits until this many samples are searched or dropped, for the detections in them.
  std::optional<std::uint64_t> closing_count{};
  DumpCallback done{};
};

/// What is left to do for a dump once it has ended.
struct DumpReceipt {
  Event event;
  double bytes = 0;
  DumpCallback done{};
};

/// A centre frequency that the searches cannot work at gets the windows of the configured one.
DumpWindows windows_when_tuned(const Settings& settings, double center_frequency_hz) {
  Settings retuned = settings;
  retuned.input.center_frequency_hz = center_frequency_hz;
  try {
    return dump_windows(settings.dump.value(), outline_searches(retuned));
  } catch (const InputError&) {
    return dump_windows(settings.dump.value(), outline_searches(settings));
  }
}

class HistoryDumper final : public Dumper {
 public:
  HistoryDumper(const Settings& settings, const Engine& pipeline, ResultSink& events, std::function<void()> wake,
                bool offline)
      : settings_(std::make_shared<const Settings>(settings)),
        pipeline_(pipeline),
        events_(events),
        offline_(offline),
        queue_(settings.dump.value().folder, std::move(wake)) {}

  ~HistoryDumper() override {
    if (offline_) poll();
    for (OpenDump& open : open_) close(open);
    queue_.wait_until_idle(kLastDumpsPatience);
    report_outcomes();
    for (const DumpReceipt& receipt : queued_) {
      report(receipt, {DumpOutcome::Result::failed, "the service stopped before the disk had taken it"});
    }
    // The log thins out events of one kind, so it may show none of these.
    if (!queued_.empty()) spdlog::error("{} dump(s) were given up, because the disk is too slow", queued_.size());
  }

  void on_detection(const Detection& detection) override {
    if (recent_.size() == kMaxAnnotations) recent_.pop_front();
    recent_.push_back(detection);
    triggers_.add(detection);
  }
  void on_signal(const Signal& signal) override { triggers_.add(signal); }

  void request(const DumpRequest& request, DumpCallback done) override {
    const std::vector<HeldEpoch> held = pipeline_.held();
    RequestedStretch stretch;
    try {
      stretch = locate_request(request, held, settings_->input,
                               [this](double center_hz) -> const DumpWindows& { return *windows_at(center_hz); });
    } catch (const InputError& error) {
      const HeldEpoch latest = held.empty() ? HeldEpoch{} : held.back();
      return report({{.epoch = latest.epoch, .index = latest.end}, 0, done},
                    {DumpOutcome::Result::refused, error.what()});
    }
    OpenDump open = make_open(stretch.epoch, stretch.first, stretch.end);
    open.dump.comment = request.comment;
    open.done = std::move(done);
    admit(std::move(open));
    gather(held);
  }

  void poll() override {
    std::vector<DumpTrigger> triggers = triggers_.take(limits(), [](const std::string& /*search*/) { return true; });
    if (!triggers.empty() || (!open_.empty() && (offline_ || DumpClock::now() >= next_gathering_))) {
      const std::vector<HeldEpoch> held = pipeline_.held();
      for (DumpTrigger& one : triggers) trigger(std::move(one), held);
      gather(held);
    }
    if (!queued_.empty()) report_outcomes();
  }

  void on_reload(const Settings& settings) override {
    // A search that is removed reports its last detections as it goes, and they are dumped by the old settings.
    const std::vector<HeldEpoch> held = pipeline_.held();
    const auto is_removed = [&](const std::string& search) {
      return std::ranges::count(settings.searches, search, &SearchSettings::name) == 0;
    };
    for (DumpTrigger& one : triggers_.take(limits(), is_removed)) trigger(std::move(one), held);
    gather(held);

    auto next = std::make_shared<Settings>(settings);
    next->input.history_s = settings_->input.history_s;
    settings_ = std::move(next);
    windows_.reset();
  }

 private:
  [[nodiscard]] const DumpSettings& limits() const { return settings_->dump.value(); }
  [[nodiscard]] double bytes_of(std::int64_t samples) const {
    return static_cast<double>(samples) * static_cast<double>(settings_->input.sample_bytes());
  }

  const std::shared_ptr<const DumpWindows>& windows_at(double center_frequency_hz) {
    if (!windows_ || center_frequency_hz != windows_center_hz_) {
      windows_ = std::make_shared<const DumpWindows>(windows_when_tuned(*settings_, center_frequency_hz));
      windows_center_hz_ = center_frequency_hz;
    }
    return windows_;
  }

  [[nodiscard]] bool has_memory_for(std::int64_t samples) const {
    double bytes = bytes_of(samples);
    for (const OpenDump& open : open_) bytes += bytes_of(open.dump.end - open.dump.first);
    for (const DumpReceipt& receipt : queued_) bytes += receipt.bytes;
    return bytes <= limits().memory_mb * 1e6;
  }

  [[nodiscard]] OpenDump make_open(const HeldEpoch& epoch, std::int64_t first, std::int64_t end) {
    return {.dump = {.settings = settings_,
                     .epoch = epoch.epoch,
                     .center_frequency_hz = epoch.center_frequency_hz,
                     .first = first,
                     .end = end},
            .taken_first = first,
            .taken_end = first,
            .closing_index = end};
  }

  void trigger(DumpTrigger cause, const std::vector<HeldEpoch>& held) {
    const auto epoch = std::ranges::find(held, cause.epoch, &HeldEpoch::epoch);
    const auto fail = [&](const char* why) {
      report({{.epoch = cause.epoch, .index = cause.first}}, {DumpOutcome::Result::failed, why});
    };
    if (epoch == held.end()) return fail(kNotHeld);
    const DumpWindows& windows = *windows_at(epoch->center_frequency_hz);
    if (!windows.contains(cause.search)) return fail("a reload removed its search");
    const DumpWindow window = windows.at(cause.search);
    const std::int64_t end = cause.last + (window.covers_extent ? cause.extent_samples : 0) + window.after;
    OpenDump open = make_open(*epoch, std::max<std::int64_t>(cause.first - window.before, 0), end);
    open.dump.trigger = cause.search;
    if (cause.signal) open.dump.signals.push_back(std::move(*cause.signal));
    open.closing_index += window.covers_extent ? window.before : window.history();
    if (std::ranges::none_of(open_, [&](OpenDump& other) { return merge(other, open); })) admit(std::move(open));
  }

  bool merge(OpenDump& into, const OpenDump& open) const {
    Dump& dump = into.dump;
    if (dump.trigger.empty() || dump.epoch != open.dump.epoch) return false;
    if (open.dump.first > dump.end || open.dump.end < dump.first) return false;
    const std::int64_t first = std::min(dump.first, open.dump.first);
    const std::int64_t end = std::max(dump.end, open.dump.end);
    const std::int64_t growth = (end - first) - (dump.end - dump.first);
    // A merged dump leaves room in memory for the next one, and can itself fit the quota.
    const double most_bytes = std::min(limits().memory_mb, limits().quota_mb) * 1e6 / 4;
    const bool fits = static_cast<double>(end - first) <= limits().merge_s * settings_->input.sample_rate_hz &&
                      bytes_of(end - first) <= most_bytes && has_memory_for(growth);
    if (growth > 0 && !fits) return false;
    dump.first = first;
    dump.end = end;
    for (const Signal& signal : open.dump.signals) {
      std::erase_if(dump.signals,
                    [&](const Signal& old) { return old.id == signal.id && old.search == signal.search; });
      if (dump.signals.size() < kMaxAnnotations) dump.signals.push_back(signal);
    }
    if (open.closing_index > into.closing_index) into.closing_count.reset();
    into.closing_index = std::max(into.closing_index, open.closing_index);
    return true;
  }

  void admit(OpenDump open) {
    const std::int64_t samples = open.dump.end - open.dump.first;
    const std::size_t unwritten = open_.size() + queued_.size();
    if (unwritten < kMaxUnwrittenDumps && has_memory_for(samples)) {
      open_.push_back(std::move(open));
      last_progress_ = DumpClock::now();
      return;
    }
    const std::string cause =
        unwritten < kMaxUnwrittenDumps
            ? fmt::format("its {:.4g} MB and {} dump(s) not yet on disk would pass dump.memory_mb, {}",
                          bytes_of(samples) / 1e6, unwritten, limits().memory_mb)
            : fmt::format("{} dumps are not yet on disk, which is the limit", unwritten);
    report({{.epoch = open.dump.epoch, .index = open.dump.first, .samples = samples}, 0, open.done},
           {DumpOutcome::Result::refused, cause});
  }

  /// Samples are taken as they arrive, so a dump may be longer than the history.
  void take_samples(OpenDump& open, const HeldEpoch& epoch) const {
    Dump& dump = open.dump;
    if (dump.first < open.taken_first) {
      const std::vector<Excerpt> earlier = pipeline_.recall(dump.epoch, dump.first, open.taken_first);
      dump.excerpts.insert(dump.excerpts.begin(), earlier.begin(), earlier.end());
      open.taken_first = dump.first;
    }
    if (const std::int64_t end = std::min(dump.end, epoch.end); end > open.taken_end) {
      for (Excerpt& excerpt : pipeline_.recall(dump.epoch, open.taken_end, end)) {
        dump.excerpts.push_back(std::move(excerpt));
      }
      open.taken_end = end;
    }
  }

  void gather(const std::vector<HeldEpoch>& held) {
    const DumpClock::time_point now = DumpClock::now();
    next_gathering_ = now + kGatherInterval;
    // A status costs more than all the rest, and only dumps whose samples have arrived need it.
    const auto waits_for_search = [](const OpenDump& open) { return open.closing_count.has_value(); };
    const Status status = std::ranges::any_of(open_, waits_for_search) ? pipeline_.status() : Status{};
    const std::uint64_t finished = status.samples_processed + status.samples_dropped;
    const std::uint64_t progress = finished + (held.empty() ? 0 : held.back().end);
    if (std::exchange(progress_, progress) != progress) last_progress_ = now;
    const bool stands_still = !offline_ && now - last_progress_ >= kStandstill;

    for (auto open = open_.begin(); open != open_.end();) {
      const auto epoch = std::ranges::find(held, open->dump.epoch, &HeldEpoch::epoch);
      if (epoch != held.end()) take_samples(*open, *epoch);
      const bool has_arrived = epoch == held.end() || !epoch->open || epoch->end >= open->closing_index;
      if (has_arrived && !open->closing_count) {
        open->closing_count = open->dump.trigger.empty() ? 0 : pipeline_.status().samples_received;
      }
      if ((open->closing_count && finished >= *open->closing_count) || stands_still ||
          open->dump.excerpts.size() >= kMaxDumpExcerpts) {
        close(*open);
        open = open_.erase(open);
      } else {
        ++open;
      }
    }
  }

  void close(OpenDump& open) {
    Dump& dump = open.dump;
    DumpReceipt receipt{{.epoch = dump.epoch, .index = dump.first}, bytes_of(dump.samples()), std::move(open.done)};
    if (dump.excerpts.empty()) {
      return report(receipt, {DumpOutcome::Result::refused, kNotHeld});
    }
    receipt.event.index = dump.excerpts.front().index;
    receipt.event.samples = dump.samples();
    for (const Detection& detection : recent_) {
      if (dump.signals.empty() && detection.epoch == dump.epoch && detection.index >= dump.first &&
          detection.index < dump.end) {
        dump.detections.push_back(detection);
      }
    }
    queued_.push_back(std::move(receipt));
    queue_.push(std::move(dump));
    while (offline_ && !queued_.empty()) {
      queue_.wait_until_idle(kLastDumpsPatience);
      report_outcomes();
    }
  }

  void report_outcomes() {
    for (const DumpOutcome& outcome : queue_.take_outcomes()) {
      const DumpReceipt receipt = std::move(queued_.front());
      queued_.pop_front();
      report(receipt, outcome);
    }
  }

  void report(const DumpReceipt& receipt, const DumpOutcome& outcome) {
    Event event = receipt.event;
    event.kind = outcome.result == DumpOutcome::Result::written ? Event::Kind::dump : Event::Kind::dump_failed;
    event.detail = outcome.detail;
    events_.on_event(event);
    if (receipt.done) receipt.done(outcome);
  }

  std::shared_ptr<const Settings> settings_;
  /// Planned when they are first wanted after a reload or a retuning.
  std::shared_ptr<const DumpWindows> windows_;
  double windows_center_hz_ = 0;
  const Engine& pipeline_;
  ResultSink& events_;
  bool offline_;
  std::deque<Detection> recent_;
  DumpTriggers triggers_;
  std::list<OpenDump> open_;
  /// One for each dump in the queue, in its order.
  std::deque<DumpReceipt> queued_;
  DumpClock::time_point next_gathering_;
  DumpClock::time_point last_progress_;
  std::uint64_t progress_ = 0;
  DumpQueue queue_;
};

}  // namespace

std::unique_ptr<Dumper> start_dumper(const Settings& settings, const Engine& pipeline, ResultSink& events,
                                     std::function<void()> wake) {
  if (!settings.dump) return nullptr;
  return std::make_unique<HistoryDumper>(settings, pipeline, events, std::move(wake), false);
}

std::unique_ptr<Dumper> start_offline_dumper(const Settings& settings, const Engine& pipeline, ResultSink& events) {
  if (!settings.dump) return nullptr;
  return std::make_unique<HistoryDumper>(
      settings, pipeline, events, [] {}, true);
}

}  // namespace dechirp
