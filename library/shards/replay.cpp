#include "library/shards/replay.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "library/shards/division.hpp"
#include "library/shards/trial_share.hpp"
#include "pipeline/bank_state.hpp"
#include "pipeline/chain_search.hpp"

namespace dechirp {
namespace {

struct FindingsKeeper final : ResultSink {
  explicit FindingsKeeper(ResultSink& for_profiles) : sink(for_profiles) {}
  void on_profile(const Profile& profile) override { sink.on_profile(profile); }
  void on_event(const Event& event) override { log_engine_event(event); }
  void on_detection(const Detection& /*detection*/) override {}
  void on_span(const SpanFindings& findings) override {
    kept.push_back(
        {findings.epoch, findings.span, findings.span, {findings.detections.begin(), findings.detections.end()}});
  }

  ResultSink& sink;
  std::deque<Findings> kept;
};

}  // namespace

Replay::Replay(const OfflineSearch& whole, const RecordingMap& map, std::vector<SearchStatus>& statuses,
               ResultSink& sink)
    : whole_(whole), map_(map), statuses_(statuses), sink_(sink), lanes_(statuses.size()) {
  next_epoch();
}

void Replay::next_epoch() {
  if (++epoch_ > map_.runs().back().epoch) refuse_parts("they have more epochs than the recording");
  const double center_hz = map_.runs_of(epoch_).front().center_frequency_hz;
  stages_.clear();
  cursors_.clear();
  read_times();
  tell_of_gaps();
  const Settings settings = settings_at(whole_.settings, center_hz);
  if (plans_.empty() || plans_.front().stream.center_frequency_hz != settings.input.center_frequency_hz)
    plans_ = searches_among(plan_searches(settings));
  context_.emplace(EpochContext{sink_, timeline_.value(), epoch_, center_hz});
  for (std::size_t search = 0; search < plans_.size(); ++search) {
    cursors_.emplace_back(plans_[search], 1);
    stages_.emplace_back(plans_[search], *context_, statuses_[search]);
  }
}

/// In the blocks that the whole search reads, since each block's time is rounded afresh.
void Replay::read_times() {
  FileRecording& file = file_of(whole_);
  const auto block_samples = static_cast<std::int64_t>(file.block_samples(whole_.read_size()));
  Timeline& timeline = timeline_.emplace(whole_.settings.input.sample_rate_hz);
  const std::span<const RecordingMap::Run> runs = map_.runs_of(epoch_);
  for (std::int64_t offset = runs.front().offset; offset < runs.back().offset + runs.back().samples;) {
    const auto [start, samples] = file.skip(block_samples);
    if (samples == 0) refuse_file(file.layout().name, "it was cut short during the merge");
    timeline.add(start.index, samples,
                 start.time_ns ? std::optional(Stamp{start.index, *start.time_ns}) : std::nullopt);
    offset += samples;
    whole_.keep_going();
  }
}

void Replay::tell_of_gaps() const {
  const std::span<const RecordingMap::Run> runs = map_.runs_of(epoch_);
  for (const RecordingMap::Run& run : runs) {
    if (const RecordingMap::Run& before = map_.run_at(std::max<std::int64_t>(run.offset - 1, 0));
        run.index > before.end()) {
      sink_.on_event({.kind = Event::Kind::gap,
                      .epoch = before.epoch,
                      .index = before.end(),
                      .samples = run.index - before.end()});
    }
    if (&run != &runs.front()) continue;
    sink_.on_event({.kind = Event::Kind::epoch,
                    .epoch = epoch_,
                    .index = run.index,
                    .center_frequency_hz = run.center_frequency_hz});
  }
}

SearchStatus Replay::decide_from_results(std::size_t search, const ResultsBySpan& spans, ResultSink& keeper) const {
  const auto plan = std::make_shared<const SearchPlan>(plans_[search]);
  SearchTally tally;
  BankState bank(plan, 1, -kNever, {keeper, timeline_.value(), epoch_, context_.value().center_frequency_hz}, &tally);
  for (const auto& [number, shares] : spans) {
    std::shared_ptr<const ChainResults> joined;
    try {
      joined = plan->chain_search->trial_sharing()->join(*plan, shares);
    } catch (const std::out_of_range& error) {
      refuse_parts(error.what());
    }
    for (const Span& span : bank.read(number, {.chain = joined.get()})) bank.decide(span);
    whole_.keep_going();
  }
  bank.flush();
  return tally.status;
}

Status Replay::decide_from_samples(std::size_t search, const ResultsBySpan& spans, const ShardOrder& order,
                                   ResultSink& keeper) const {
  Settings settings = whole_.settings;
  settings.searches = {preloaded_with(spans, whole_.settings.searches[search])};
  OfflineSearch again(whole_, settings, reopen(order, whole_));
  Engine engine = again.start(keeper, {.diagnoses = false});
  again.search_rest(engine);
  return engine.status();
}

std::optional<std::string> Replay::decide(std::size_t search, const ResultsBySpan& spans, const ShardOrder& order) {
  const TrialSharing* const sharing =
      search < plans_.size() && plans_[search].chain_search ? plans_[search].chain_search->trial_sharing() : nullptr;
  if (sharing == nullptr) refuse_parts("a search is cut by trial that cannot be");
  FindingsKeeper keeper(sink_);
  std::optional<std::string> backend;
  SearchStatus own;
  if (sharing->needs_samples()) {
    const Status status = decide_from_samples(search, spans, order, keeper);
    own = status.searches.front();
    backend = status.backend;
  } else {
    own = decide_from_results(search, spans, keeper);
  }
  statuses_[search].peaks_overflowed += own.peaks_overflowed;
  statuses_[search].confirmations_skipped += own.confirmations_skipped;
  lanes_[search] = {std::move(keeper.kept), true};
  return backend;
}

void Replay::add(std::size_t search, Findings findings) {
  for (Detection& detection : findings.detections) detection.search = statuses_[search].name;
  lanes_[search].waiting.push_back(std::move(findings));
}

std::optional<std::size_t> Replay::next_search() const {
  std::optional<std::tuple<std::int64_t, std::int64_t, std::size_t>> first;
  for (std::size_t search = 0; search < lanes_.size(); ++search) {
    if (lanes_[search].waiting.empty()) continue;
    const Findings& next = lanes_[search].waiting.front();
    const std::tuple turn(next.epoch, next.first == kEndOfSpans ? kNever : cursors_[search].span_end(next.first),
                          search);
    first = std::min(first.value_or(turn), turn);
  }
  return first ? std::optional(std::get<2>(*first)) : std::nullopt;
}

void Replay::pass_on_span(std::size_t search) {
  std::deque<Findings>& waiting = lanes_[search].waiting;
  Findings& next = waiting.front();
  // Its turn is then to be worked out again, with that epoch's frames.
  if (next.epoch > epoch_) return next_epoch();
  if (next.first < next.last) return stages_[search].pass_on(next.first++, {});
  stages_[search].pass_on(next.last, std::move(next.detections));
  waiting.pop_front();
  whole_.keep_going();
}

void Replay::pass_on_added() {
  const auto has_added = [](const Lane& lane) { return !lane.is_by_trial && !lane.waiting.empty(); };
  while (std::ranges::any_of(lanes_, has_added)) pass_on_span(next_search().value());
}

void Replay::finish() {
  while (const std::optional<std::size_t> search = next_search()) pass_on_span(*search);
}

}  // namespace dechirp
