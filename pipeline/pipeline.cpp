#include "pipeline/pipeline.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <optional>

#include "pipeline/epoch_run.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

using Searches = std::shared_ptr<const std::vector<SearchPlan>>;

constexpr std::chrono::milliseconds kPatience{100};

double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

class Pipeline::Engine {
 public:
  Engine(const Settings& settings, ResultSink& sink, Trace* trace)
      : settings_(settings),
        sink_(sink),
        trace_(trace),
        latest_searches_(std::make_shared<const std::vector<SearchPlan>>(plan_searches(settings))),
        running_searches_(latest_searches_),
        compute_(start_backend(settings, *running_searches_, comparisons_)),
        history_(history_samples(settings.input, compute_.plan), settings.input.sample_bytes()),
        tallies_{JobMeter(settings.input.sample_rate_hz, trace, Clock::now())},
        center_hz_(settings.input.center_frequency_hz) {
    for (const SearchPlan& plan : *running_searches_) {
      wanted_.push_back(plan.role == SearchPlan::Role::detections);
      tallies_.banks.push_back({.status = {.name = plan.settings.name}});
    }
  }

  void push(const Block& block, Clock::time_point received) {
    const double center_hz = block.center_frequency_hz.value_or(center_hz_);
    const auto samples = static_cast<std::int64_t>(block.samples.size() / settings_.input.sample_bytes());
    const std::int64_t index = block.index.value_or(next_index_);
    if (index + samples > kMaxIndex) throw InputError(fmt::format("the block passes the last index, {}", kMaxIndex));
    if (samples > 0) plan_for(center_hz);
    center_hz_ = center_hz;

    if (open_ && (index < next_index_ || center_hz != open_->center_frequency_hz)) open_.reset();
    if (open_) {
      samples_lost_ += index - next_index_;
    } else if (samples > 0) {
      open_ = std::make_shared<const Epoch>(Epoch{epochs_++, center_hz, latest_searches_});
    }
    next_index_ = index + samples;
    samples_received_ += samples;
    store({open_, index, samples, block.time_ns, received}, block);
    if (block.end) close_stream();
    if (!run_ || !run_->in_flight()) submit();
    if (trace_ != nullptr) trace_->add({TraceEvent::Track::host, "receive", received, Clock::now(), index, samples});
  }

  [[nodiscard]] bool has_room() const { return 2 * history_.room() >= history_.capacity(); }

  bool advance(std::chrono::microseconds patience) {
    submit();
    if (!run_ || !run_->in_flight()) return false;
    run_->collect(patience);
    submit();
    return run_ && run_->in_flight();
  }

  /// The next block may come from another sender, which starts afresh.
  void close_stream() {
    open_.reset();
    next_index_ = 0;
    center_hz_ = settings_.input.center_frequency_hz;
  }

  void want(SearchPlan::Role role, std::string_view name, bool wanted) {
    for (std::size_t bank = 0; bank < wanted_.size(); ++bank) {
      const SearchPlan& plan = (*running_searches_)[bank];
      if (plan.role != role || plan.settings.name != name) continue;
      wanted_[bank] = wanted;
      if (run_) run_->want(bank, wanted);
    }
  }

  [[nodiscard]] Status status() {
    Status status{.backend = compute_.backend->name(),
                  .device = compute_.backend->device(),
                  .epoch = std::max<std::int64_t>(epochs_ - 1, 0),
                  .samples_received = samples_received_,
                  .samples_processed = tallies_.samples_processed,
                  .samples_dropped = samples_dropped_,
                  .samples_pending = samples_received_ - tallies_.samples_processed - samples_dropped_,
                  .samples_lost = samples_lost_,
                  .clipped_fraction = share(tallies_.samples_clipped, tallies_.samples_unpacked),
                  .latency_us = tallies_.latency.summary(),
                  .searches = {},
                  .stages_us = tallies_.meter.stages_us(),
                  .load = tallies_.meter.load(Clock::now()),
                  .buffer_bytes = compute_.backend->memory_bytes() + history_bytes()};
    if (settings_.compute.compare) {
      const ComparisonLog::Totals cpu = comparisons_.totals();
      status.compare = {cpu.frames, cpu.max_error,
                        cpu.frames == 0 ? 0 : tallies_.meter.trial_samples_per_s() * cpu.seconds / cpu.trial_samples};
    }
    for (std::size_t bank = 0; bank < wanted_.size(); ++bank) {
      if ((*running_searches_)[bank].role != SearchPlan::Role::detections) continue;
      const SearchTally& tally = tallies_.banks[bank];
      SearchStatus& search = status.searches.emplace_back(tally.status);
      search.blanked_fraction = share(tally.blanked_samples, tally.samples);
      search.kurtosis_blanked_fraction = share(tally.blanked_bins, tally.samples);
    }
    return status;
  }

  [[nodiscard]] Footprint footprint() const {
    Footprint footprint{.backend_bytes = compute_.backend->memory_bytes(),
                        .history_bytes = history_bytes(),
                        .slot_samples = compute_.plan.input.slot_samples};
    for (std::size_t bank = 0; bank < wanted_.size(); ++bank)
      footprint.methods.push_back(compute_.backend->method(bank));
    return footprint;
  }

 private:
  static std::int64_t history_samples(const InputSettings& input, const BackendPlan& plan) {
    return std::max<std::int64_t>(buffered_samples(input), Backend::kSlots * plan.input.slot_samples);
  }

  [[nodiscard]] std::size_t history_bytes() const { return history_.capacity() * settings_.input.sample_bytes(); }

  void plan_for(double center_hz) {
    if (center_hz == latest_searches_->front().center_frequency_hz || !depends_on_center(settings_)) return;
    Settings retuned = settings_;
    retuned.input.center_frequency_hz = center_hz;
    latest_searches_ = std::make_shared<const std::vector<SearchPlan>>(plan_searches(retuned));
  }

  void store(Stretch stretch, const Block& block) {
    const std::byte* bytes = block.samples.data();
    // Shedding the backlog brings the search up to the present. A block too large ever to fit is no sign of overload.
    if (settings_.input.on_overload == InputSettings::Overload::drop && stretch.samples > history_.room() &&
        2 * stretch.samples <= history_.capacity()) {
      samples_dropped_ += history_.shed();
    }
    for (std::int64_t left = stretch.samples; left > 0; left -= stretch.samples) {
      while (history_.room() == 0) advance(kPatience);
      stretch.samples = std::min(left, history_.room());
      history_.append(stretch, bytes, block.owner);
      bytes += stretch.samples * settings_.input.sample_bytes();
      stretch.index += stretch.samples;
      stretch.time_ns.reset();
    }
  }

  /// Epochs go through the back end one at a time, because they share its rings and estimates.
  void submit() {
    while (run_ || !history_.empty()) {
      if (!run_) begin(history_.oldest().epoch);
      const bool closed = &run_->epoch() != open_.get();
      run_->submit(history_, closed);
      if (!closed || run_->in_flight()) return;
      run_->flush();
      run_.reset();
    }
  }

  void begin(const std::shared_ptr<const Epoch>& epoch) {
    if (epoch->searches != running_searches_) {
      spdlog::info("rebuilding the searches for a centre frequency of {} Hz", epoch->center_frequency_hz);
      running_searches_ = epoch->searches;
      compute_ = start_backend(settings_, *running_searches_, comparisons_);
    }
    run_.emplace(epoch, settings_.input, wanted_, compute_, sink_, tallies_);
  }

  Settings settings_;
  ResultSink& sink_;
  Trace* trace_;
  ComparisonLog comparisons_;
  /// Those of the latest block, and those that the back end is built for.
  Searches latest_searches_;
  Searches running_searches_;
  Compute compute_;
  History history_;
  std::vector<bool> wanted_;
  Tallies tallies_;
  std::optional<EpochRun> run_;

  /// The epoch that the next block may continue.
  std::shared_ptr<const Epoch> open_;
  std::int64_t epochs_ = 0;
  std::int64_t next_index_ = 0;
  double center_hz_;
  std::uint64_t samples_received_ = 0;
  std::uint64_t samples_dropped_ = 0;
  std::uint64_t samples_lost_ = 0;
};

Pipeline::Pipeline(const Settings& settings, ResultSink& sink, Trace* trace)
    : engine_(std::make_unique<Engine>(settings, sink, trace)) {}

Pipeline::~Pipeline() = default;

void Pipeline::push(const Block& block, Clock::time_point received) { engine_->push(block, received); }

bool Pipeline::has_room() const { return engine_->has_room(); }

bool Pipeline::advance(std::chrono::microseconds patience) { return engine_->advance(patience); }

void Pipeline::finish() {
  engine_->close_stream();
  while (advance(kPatience)) {
  }
}

void Pipeline::want_power(std::string_view search, bool wanted) {
  engine_->want(SearchPlan::Role::power, search, wanted);
}

void Pipeline::want_spectrum(bool wanted) { engine_->want(SearchPlan::Role::spectrum, "", wanted); }

void Pipeline::reload(const Settings& /*settings*/) { throw std::logic_error("cannot reload"); }

std::vector<HeldEpoch> Pipeline::held() const { return {}; }

std::vector<Excerpt> Pipeline::recall(std::int64_t, std::int64_t, std::int64_t) const { return {}; }

Status Pipeline::status() const { return engine_->status(); }

Footprint Pipeline::footprint() const { return engine_->footprint(); }

}  // namespace dechirp
