#include "pipeline/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "dechirp/error.hpp"
#include "pipeline/diagnosis/diagnoser.hpp"
#include "pipeline/planning/grid.hpp"
#include "pipeline/planning/history_size.hpp"
#include "pipeline/runner.hpp"
#include "pipeline/spectrum_monitor.hpp"

namespace dechirp {
namespace {

constexpr std::chrono::milliseconds kBlockingPatience{100};
/// A message that fills the history by itself is no sign of overload until it has waited for this share of its
/// duration. It is under 1, so that a service that has fallen behind a paced sender catches up.
constexpr double kLongMessageShare = 0.9;
constexpr double kLongestMessageS = 3600;

double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

/// Takes the stream into the history, and accounts for every sample.
class Engine::Intake {
 public:
  Intake(const Settings& settings, ResultSink& sink, const Options& options)
      : input_(settings.input),
        sink_(sink),
        trace_(options.trace),
        history_(input_, settings.compute.streams_on_host),
        diagnoser_(input_, history_, options.offline),
        tallies_{JobMeter(input_.sample_rate_hz, trace_, Clock::now()), options.diagnoses ? &diagnoser_ : nullptr},
        runner_({.settings = std::make_shared<const Settings>(settings),
                 .workers = options.workers != nullptr ? options.workers : &own_workers_,
                 .comparisons = comparisons_,
                 .make_device = options.make_device},
                history_, sink, tallies_, options.offline),
        epochs_(options.first_epoch),
        center_hz_(input_.center_frequency_hz) {}

  Runner& runner() { return runner_; }
  SpectrumMonitor& monitor() { return monitor_; }
  [[nodiscard]] const History& history() const { return history_; }

  std::int64_t push(const Block& block, Clock::time_point received) {
    const auto samples = static_cast<std::int64_t>(block.samples.size() / input_.sample_bytes());
    const std::int64_t index = block.index.value_or(next_index_);
    if (index + samples > kMaxIndex) throw InputError(fmt::format("the block passes the last index, {}", kMaxIndex));
    refuse_retuned_spectra(block);
    follow_header(block, index);
    next_index_ = index + samples;
    // Even a block that is refused has told where the stream is, which holds for the blocks after it.
    const std::optional<std::string> refusal = samples > 0 ? refusal_of_center() : std::nullopt;
    if (refusal) open_ = false;
    const bool takes_samples = samples > 0 && !refusal;
    if (takes_samples && !open_) begin_epoch(index);
    if (open_) reached_ = next_index_;
    tell_runner();
    if (takes_samples) store({epoch_, index, samples, stamp_, received}, block);
    if (block.end) close_stream();
    runner_.start();
    if (refusal) throw InputError(*refusal);
    if (trace_ != nullptr) trace_->add({TraceEvent::Track::host, "receive", received, Clock::now(), index, samples});
    return index;
  }

  bool prepare_for(const Block& block) { return block.samples.empty() || runner_.prepare_for(center_of(block)); }

  [[nodiscard]] bool has_room() const { return 2 * history_.room() >= history_.capacity(); }

  [[nodiscard]] bool takes_more() const {
    return has_room() || (input_.on_overload == InputSettings::Overload::drop && Clock::now() >= long_message_due_);
  }

  /// The next block may come from another sender, which starts afresh.
  void close_stream() {
    diagnoser_.end(*runner_.compute().searches);
    monitor_.flush();
    open_ = false;
    indexed_ = false;
    next_index_ = 0;
    center_hz_ = input_.center_frequency_hz;
    stamp_.reset();
    tell_runner();
  }

  [[nodiscard]] std::vector<HeldEpoch> held() const {
    std::vector<HeldEpoch> epochs = history_.held();
    if (!epochs.empty()) epochs.back().open = open_ && epochs.back().epoch == epoch_.number;
    return epochs;
  }

  [[nodiscard]] Status status() {
    const Footprint buffers = footprint();
    Status status{.backend = {},
                  .device = {},
                  .epoch = epoch_.number,
                  .samples_received = samples_received_,
                  .samples_processed = tallies_.samples_processed,
                  .samples_dropped = tallies_.samples_dropped,
                  .samples_pending = samples_received_ - tallies_.samples_processed - tallies_.samples_dropped,
                  .samples_lost = samples_lost_,
                  .clipped_fraction = share(tallies_.samples_clipped, tallies_.samples_unpacked),
                  .latency_us = tallies_.latency.summary(),
                  .searches = {},
                  .stages_us = tallies_.meter.stages_us(),
                  .load = tallies_.meter.load(Clock::now()),
                  .buffer_bytes = buffers.backend_bytes + buffers.history_bytes,
                  .index = reached_};
    status.input = input_;
    runner_.describe(status);
    const Settings& settings = *runner_.compute().settings;
    status.diagnoses = diagnoser_.diagnoses(settings.searches);
    if (settings.compute.compare) {
      const ComparisonLog::Totals cpu = comparisons_->totals();
      status.compare = {cpu.frames, cpu.max_error,
                        cpu.frames == 0 ? 0 : tallies_.meter.trial_samples_per_s() * cpu.seconds / cpu.trial_samples,
                        cpu.screen_checked, cpu.screen_missed};
    }
    for (const SearchSettings& configured : settings.searches) {
      const SearchTally& tally = tallies_.searches[configured.name];
      SearchStatus& search = status.searches.emplace_back(tally.status);
      search.name = configured.name;
      for (const SearchPlan& plan : *runner_.compute().searches) {
        if (plan.role == SearchPlan::Role::detections && plan.settings.name == search.name) search.grid = grid_of(plan);
      }
      search.blanked_fraction = share(tally.blanked_samples, tally.samples);
      search.kurtosis_blanked_fraction = share(tally.blanked_bins, tally.samples);
    }
    return status;
  }

  [[nodiscard]] Footprint footprint() const {
    const Compute& compute = runner_.compute();
    const std::int64_t kept =
        std::max(samples_to_redo(input_, *compute.searches), samples_within_limit(input_, input_.history_s));
    Footprint footprint{.history_bytes = (history_.capacity() + kept) * input_.sample_bytes(),
                        .slot_samples = compute.plan.input.slot_samples};
    if (!compute.backend) return footprint;
    footprint.backend_bytes = compute.backend->memory_bytes();
    for (std::size_t bank = 0; bank < compute.searches->size(); ++bank)
      footprint.methods.push_back(compute.backend->method(bank));
    return footprint;
  }

 private:
  void tell_runner() {
    runner_.follow({epoch_.number, reached_}, open_ ? center_hz_ : input_.center_frequency_hz, open_);
  }

  [[nodiscard]] double center_of(const Block& block) const {
    return input_.spectra ? center_hz_ : block.center_frequency_hz.value_or(center_hz_);
  }

  void refuse_retuned_spectra(const Block& block) const {
    const double stated_hz = block.center_frequency_hz.value_or(center_hz_);
    if (!input_.spectra || std::abs(stated_hz - center_hz_) <= std::abs(input_.spectra->step_hz) / 2) return;
    throw InputError(
        fmt::format("its centre frequency is {} Hz, but the middle of input.spectra is {} Hz, and a stream "
                    "of spectra cannot be retuned",
                    stated_hz, center_hz_));
  }

  /// Counts a gap before the block, and closes the epoch if the block cannot continue it.
  void follow_header(const Block& block, std::int64_t index) {
    if (block.restarts) indexed_ = false;
    const bool skips = indexed_ && index > next_index_;
    if (skips) count_gap(index - next_index_);
    const double center_hz = center_of(block);
    if (block.restarts || (index != next_index_ && !skips) || center_hz != center_hz_) {
      open_ = false;
      stamp_.reset();
    }
    center_hz_ = center_hz;
    indexed_ |= block.index.has_value();
    if (block.time_ns) stamp_ = Stamp{index, *block.time_ns};
  }

  /// Why the searches are impossible at the stream's centre frequency, if they are.
  std::optional<std::string> refusal_of_center() {
    const std::optional<std::string> why = runner_.refusal_at(center_hz_);
    if (!why) return std::nullopt;
    return fmt::format("the sender's centre frequency, {} Hz, is refused until it states another or sends `end`: {}",
                       center_hz_, *why);
  }

  void begin_epoch(std::int64_t index) {
    epoch_ = {epochs_++, center_hz_};
    open_ = true;
    sink_.on_event(
        {.kind = Event::Kind::epoch, .epoch = epoch_.number, .index = index, .center_frequency_hz = center_hz_});
  }

  void count_gap(std::int64_t samples) {
    samples_lost_ += samples;
    sink_.on_event(
        {.kind = Event::Kind::gap, .epoch = open_ ? epoch_.number : epochs_, .index = next_index_, .samples = samples});
  }

  /// A block goes in whole however long it is, since its memory is taken already.
  void store(const Stretch& stretch, const Block& block) {
    samples_received_ += stretch.samples;
    const std::int64_t half = history_.capacity() / 2;
    const auto is_behind = [&] {
      return input_.on_overload == InputSettings::Overload::drop && !block.same_message &&
             history_.room() < std::min(stretch.samples, half);
    };
    if (is_behind()) shed_before(stretch.index);
    if (is_behind()) shed({}, {epoch_.number, stretch.index});
    history_.append(stretch, block.samples.data(), block.owner);
    if (tallies_.diagnoser != nullptr) diagnoser_.add(stretch.epoch.number, block.samples, *runner_.compute().searches);
    monitor_.add(stretch, block.samples.data(), runner_.compute().settings->output);
    message_samples_ = stretch.samples + (block.same_message ? message_samples_ : 0);
    if (message_samples_ <= half) return;
    const std::chrono::duration<double> allowed(
        std::min(kLongMessageShare * static_cast<double>(message_samples_) / input_.sample_rate_hz, kLongestMessageS));
    long_message_due_ = stretch.received + std::chrono::duration_cast<Clock::duration>(allowed);
  }

  /// Brings the search up to the present. Both cuts lie where a span starts, in the search with the longest spans that
  /// still leaves half of the history free.
  void shed_before(std::int64_t index) {
    Place first{history_.waiting()->epoch.number, history_.waiting()->index};
    Place end{epoch_.number, index};
    std::optional<FrameCursor> longest;
    for (const SearchPlan& plan : *runner_.compute().searches) {
      const FrameCursor cursor(plan, 1);
      if (plan.role != SearchPlan::Role::detections || 4 * cursor.span_step() > history_.capacity()) continue;
      if (!longest || cursor.span_step() > longest->span_step()) longest = cursor;
    }
    if (longest) {
      first.index = longest->span_start_from(first.index);
      end.index = longest->span_start_from(index + 1 - longest->span_step());
    }
    shed(first, end);
  }

  void shed(Place first, Place end) {
    for (const Stretch& run : history_.shed(first, end)) {
      tallies_.drop(sink_, {run.epoch.number, run.index}, run.samples, "the searches are not keeping up");
    }
  }

  /// First, so that they are joined last.
  Workers own_workers_;
  InputSettings input_;
  ResultSink& sink_;
  Trace* trace_;
  std::shared_ptr<ComparisonLog> comparisons_ = std::make_shared<ComparisonLog>();
  History history_;
  Diagnoser diagnoser_;
  SpectrumMonitor monitor_{input_, sink_};
  Tallies tallies_;
  Runner runner_;

  /// The latest epoch, whether the next block may continue it, and its end so far.
  Epoch epoch_;
  bool open_ = false;
  std::int64_t reached_ = 0;
  std::int64_t epochs_;
  /// Whether this sender has stated an index.
  bool indexed_ = false;
  /// What a block without a header is taken to say.
  std::int64_t next_index_ = 0;
  double center_hz_;
  std::optional<Stamp> stamp_;
  /// Of the latest message so far, and when the latest long one becomes overload.
  std::int64_t message_samples_ = 0;
  Clock::time_point long_message_due_;
  std::uint64_t samples_received_ = 0;
  std::uint64_t samples_lost_ = 0;
};

Engine::Engine(const Settings& settings, ResultSink& sink, const Options& options)
    : intake_(std::make_unique<Intake>(settings, sink, options)) {}

Engine::~Engine() = default;

std::int64_t Engine::push(const Block& block, Clock::time_point received) { return intake_->push(block, received); }

bool Engine::prepare_for(const Block& block) { return intake_->prepare_for(block); }

bool Engine::has_room() const { return intake_->has_room(); }

bool Engine::takes_more() const { return intake_->takes_more(); }

void Engine::make_room() {
  while (!takes_more() && advance(kBlockingPatience)) {
  }
}

bool Engine::advance(std::chrono::microseconds patience) { return intake_->runner().advance(patience); }

void Engine::keep_warm() { intake_->runner().keep_warm(); }

void Engine::finish() {
  intake_->close_stream();
  while (advance(kBlockingPatience)) {
  }
}

void Engine::reload(const Settings& settings) { intake_->runner().reload(settings); }

std::vector<HeldEpoch> Engine::held() const { return intake_->held(); }

std::vector<Excerpt> Engine::recall(std::int64_t epoch, std::int64_t first, std::int64_t end) const {
  return intake_->history().recall({epoch, first}, end);
}

void Engine::want_power(std::string_view search, bool wanted) {
  intake_->runner().want(SearchPlan::Role::power, std::string(search), wanted);
}

void Engine::want_spectrum(bool wanted) {
  intake_->runner().want(SearchPlan::Role::spectrum, "", wanted);
  intake_->monitor().want(wanted);
}

Status Engine::status() const { return intake_->status(); }

Footprint Engine::footprint() const { return intake_->footprint(); }

}  // namespace dechirp
