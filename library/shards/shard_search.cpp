#include "library/shards/shard_search.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "dechirp/error.hpp"
#include "library/shards/trial_share.hpp"

namespace dechirp {
namespace {

/// Gives an engine a recording in the blocks that the whole search reads, since each block's time is rounded afresh.
class BlockFeeder {
 public:
  BlockFeeder(const OfflineSearch& search, Engine& engine, std::function<void(std::int64_t)> on_read)
      : search_(search),
        engine_(engine),
        file_(file_of(search)),
        block_samples_(static_cast<std::int64_t>(file_.block_samples(search.read_size()))),
        on_read_(std::move(on_read)) {}

  void skip_to(std::int64_t offset) {
    while (offset - offset_ >= block_samples_) {
      const std::int64_t skipped = file_.skip((offset - offset_) / block_samples_ * block_samples_).samples;
      if (skipped == 0) return;
      offset_ += skipped;
    }
    Block piece;
    while (offset_ < offset && !(piece = next_piece(offset)).samples.empty()) {
    }
    if (rest_.samples.empty()) return;
    // The rest of a block keeps the time of its start.
    rest_.index = piece.index.value_or(0) + file_.info().samples_in(piece);
    piece.samples = {};
    engine_.push(piece);
  }

  /// Stops sooner if the recording ends.
  void push_to(std::int64_t offset) {
    Block piece;
    while (offset_ < offset && !(piece = next_piece(offset)).samples.empty()) {
      search_.push(engine_, piece);
      on_read_(file_.info().samples_in(piece));
    }
  }

 private:
  Block next_piece(std::int64_t end) {
    Block piece = rest_.samples.empty() ? file_.read(block_samples_) : rest_;
    const std::int64_t samples = std::min(file_.info().samples_in(piece), end - offset_);
    const std::size_t bytes = samples * file_.info().sample_bytes();
    rest_ = {piece.samples.subspan(bytes)};
    piece.samples = piece.samples.first(bytes);
    offset_ += samples;
    return piece;
  }

  const OfflineSearch& search_;
  Engine& engine_;
  FileRecording& file_;
  std::int64_t block_samples_;
  std::function<void(std::int64_t)> on_read_;
  std::int64_t offset_ = 0;
  Block rest_;
};

/// Withholds what is decided in the overlap, which is the shard before's.
struct OverlapGate final : ResultSink {
  void on_detection(const Detection& detection) override {
    if (sink != nullptr) sink->on_detection(detection);
  }
  void on_span(const SpanFindings& findings) override {
    if (sink != nullptr) sink->on_span(findings);
  }
  void on_event(const Event& event) override {
    if (sink != nullptr) return sink->on_event(event);
    log_engine_event(event);
  }
  void on_profile(const Profile& profile) override {
    if (sink != nullptr) sink->on_profile(profile);
  }

  ResultSink* sink = nullptr;
};

/// Writes findings to a part, if it has one.
struct PartSink final : ResultSink {
  void on_detection(const Detection& /*detection*/) override {}
  void on_span(const SpanFindings& findings) override {
    if (part != nullptr) part->add(places.find(findings.search)->second, findings);
  }
  void on_event(const Event& event) override { log_search_event(event); }

  PartWriter* part = nullptr;
  std::map<std::string, std::size_t, std::less<>> places;
};

void discount(const SearchStatus& overlap, SearchStatus& search) {
  for (const auto count : {&SearchStatus::detections, &SearchStatus::detections_capped, &SearchStatus::peaks_overflowed,
                           &SearchStatus::confirmations_skipped})
    search.*count -= overlap.*count;
  // Only the merge joins signals that anybody sees.
  search.signals_cut_short = 0;
  for (const auto& [reason, count] : overlap.vetoed) search.vetoed[reason] -= count;
  std::erase_if(search.vetoed, [](const auto& veto) { return veto.second == 0; });
}

ShardOrder with_a_file(ShardOrder order) {
  std::error_code ignored;
  if (order.recording == "-" || std::filesystem::is_other(order.recording, ignored))
    throw InputError("a pipe cannot be cut into shards.\nGive the recording as a file.");
  return order;
}

}  // namespace

ShardSearch::ShardSearch(const ShardOrder& order)
    : order_(with_a_file(order)),
      whole_(order.config, order.recording, order.read),
      map_(order, whole_),
      trials_(shares_of_trials(whole_.settings, map_, order.shard)),
      by_time_(whole_.settings) {
  for (auto share = trials_.rbegin(); share != trials_.rend(); ++share)
    by_time_.searches.erase(by_time_.searches.begin() + static_cast<std::ptrdiff_t>(share->search));
  if (!by_time_.searches.empty()) time_ = share_of_time(by_time_, map_, order.shard);
}

std::int64_t ShardSearch::samples_to_read() const {
  const bool has_trials = std::ranges::any_of(trials_, [](const TrialShare& share) { return share.first < share.end; });
  return time_.end - time_.lead_in + (has_trials ? map_.samples() : 0);
}

Status ShardSearch::search_stretch(OfflineSearch& search, const TimeShare& share, bool is_last,
                                   ResultSink& sink) const {
  OverlapGate gate;
  Engine::Options own = options;
  own.first_epoch = map_.run_at(share.lead_in).epoch;
  Engine engine = search.start(gate, own);
  BlockFeeder feeder(search, engine, on_read);
  feeder.skip_to(share.lead_in);
  feeder.push_to(share.first);
  search.drain(engine);
  const Status overlap = engine.status();
  gate.sink = &sink;
  try {
    feeder.push_to(is_last ? kMaxIndex : share.end);
  } catch (const InputError&) {
    engine.finish();
    throw;
  }
  // Any other leaves its epoch open, as the next shard decides what is still undecided.
  if (is_last) engine.push({.end = true});
  search.drain(engine);
  Status status = engine.status();
  for (std::size_t i = 0; i < status.searches.size(); ++i) discount(overlap.searches[i], status.searches[i]);
  return status;
}

Status ShardSearch::search_time(ResultSink& sink) {
  if (by_time_.searches.empty() || time_.first == time_.end) return {};
  const double rate_hz = by_time_.input.sample_rate_hz;
  spdlog::info("shard {}/{}: {:.6g} to {:.6g} s of the samples, after {:.4g} s of overlap", order_.shard.index,
               order_.shard.count, static_cast<double>(time_.first) / rate_hz, static_cast<double>(time_.end) / rate_hz,
               static_cast<double>(time_.first - time_.lead_in) / rate_hz);
  OfflineSearch search(whole_, by_time_, reopen(order_, whole_));
  return search_stretch(search, time_, time_.end == map_.samples(), sink);
}

Status ShardSearch::search_trials(PartWriter& part) {
  Settings settings = whole_.settings;
  settings.searches.clear();
  for (const TrialShare& share : trials_) {
    const SearchSettings& search = whole_.settings.searches[share.search];
    spdlog::info("shard {}/{}: search \"{}\" is cut by trial, and this shard has {} of its groups", order_.shard.index,
                 order_.shard.count, search.name, share.end - share.first);
    const auto save = [&part, share](std::int64_t span, const TrialResults& results) {
      part.add(share.search, span, results);
    };
    if (share.first < share.end) settings.searches.push_back(narrowed_to(share, search, save));
  }
  if (settings.searches.empty()) return {};
  OfflineSearch search(whole_, settings, reopen(order_, whole_));
  PartSink events;
  return search_stretch(search, {0, 0, map_.samples()}, true, events);
}

void ShardSearch::search(ResultSink& sink) {
  const Status status = search_time(sink);
  std::ranges::for_each(status.searches, warn_of_withheld);
}

void ShardSearch::write_part(const PartWriter::Write& write) {
  PartHeading heading{order_, map_.fingerprint(), fingerprint_of(whole_.settings)};
  for (const TrialShare& share : trials_) heading.by_trial.push_back(share.search);
  PartWriter part(heading, write);
  PartSink sink;
  sink.part = &part;
  for (const SearchSettings& search : whole_.settings.searches) sink.places.emplace(search.name, sink.places.size());
  PartEnding ending;
  for (const Status& status : {search_time(sink), search_trials(part)}) {
    if (!status.backend.empty()) ending.backend = status.backend;
    ending.searches.insert(ending.searches.end(), status.searches.begin(), status.searches.end());
  }
  part.finish(ending);
}

}  // namespace dechirp
