#include "library/offline.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/presets.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/waveforms.hpp"
#include "pipeline/planning/plan.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

/// Keeps a piece in cache.
constexpr double kMostSamplesAtOnce = 65536;
constexpr std::size_t kLeastBytesAtOnce = 256 << 10;
constexpr std::size_t kMostBytesAtOnce = 8 << 20;
constexpr std::chrono::milliseconds kPatience{100};
constexpr double kNotableLossDb = 1;

double samples_at_once(const Stream& stream) {
  return std::clamp(std::floor(static_cast<double>(kMostBytesAtOnce) / stream.sample_bytes()), 1.0, kMostSamplesAtOnce);
}

/// As with its other facts, a recording's sideband outranks the configuration's, but not `--set`.
void heed_sideband(const SourceInfo& recording, Settings& settings) {
  using Sideband = InputSettings::Sideband;
  const auto sets_sideband = [](const std::string& assignment) { return assignment.starts_with("input.sideband"); };
  if (!recording.lower_sideband || std::ranges::any_of(settings.overrides, sets_sideband)) return;
  const Sideband recorded = *recording.lower_sideband ? Sideband::lower : Sideband::upper;
  if (std::exchange(settings.input.sideband, recorded) != recorded) {
    spdlog::info("using the recording's sideband, {}", *recording.lower_sideband ? "lower" : "upper");
  }
}

/// Why the searches are impossible at this centre frequency; empty if they are not.
std::string refusal_at(Settings settings, double center_hz) {
  settings.input.center_frequency_hz = center_hz;
  try {
    plan_searches(settings);
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

}  // namespace

OfflineSearch::OfflineSearch(const ConfigOptions& config, const std::optional<std::string>& path, ReadOptions read) {
  const Configuration configuration = load_configuration(config);
  claims = read.claims = configuration.claims();
  if (path) recording = open_recording(*path, read);
  settings = configuration.settings(search_kinds(), recording ? recording->info().facts() : StreamFacts{});
  if (settings.searches.empty()) throw InputError(config.name() + ": there is no [[search]].\nAdd one.");
  settings.input.on_overload = InputSettings::Overload::wait;
  if (recording) heed_sideband(recording->info(), settings);
  load_waveforms(settings);
}

OfflineSearch::OfflineSearch(const OfflineSearch& whole, Settings some, std::unique_ptr<Source> source)
    : recording(std::move(source)), claims(whole.claims), settings(std::move(some)), keep_going(whole.keep_going) {}

/// A refusal that the recording's centre frequency brought about says so, since no edit of [input] would mend it.
Engine OfflineSearch::start(ResultSink& sink, Engine::Options options) {
  options.offline = true;
  results = std::make_unique<StreamNamer>(settings, sink);
  try {
    return {settings, *results, options};
  } catch (const InputError&) {
    const double recorded_hz = settings.input.center_frequency_hz;
    const double configured_hz = claims.assumed.center_frequency_hz.value_or(0);
    if (settings.input.spectra || claims.forced.center_frequency_hz || recorded_hz == configured_hz) throw;
    const std::string refusal = refusal_at(settings, recorded_hz);
    if (refusal.empty() || refusal == refusal_at(settings, configured_hz)) throw;
    throw InputError(
        fmt::format("{}\nThe centre frequency, {} Hz, came from the recording's name or header, which outranks the "
                    "configuration.\nTo use the configuration's, add --set input.center_frequency_hz={}.",
                    refusal, recorded_hz, configured_hz));
  }
}

void OfflineSearch::push(Engine& engine, const Block& block) const {
  const std::size_t most = static_cast<std::size_t>(samples_at_once(settings.input)) * settings.input.sample_bytes();
  std::size_t done = 0;
  do {
    Block piece = done == 0 ? block : Block{};
    piece.samples = block.samples.subspan(done, std::min(most, block.samples.size() - done));
    done += piece.samples.size();
    engine.push(piece);
    engine.advance({});
    do keep_going();
    while (!engine.takes_more() && engine.advance(kPatience));
  } while (done < block.samples.size());
}

void OfflineSearch::drain(Engine& engine) const {
  while (engine.advance(kPatience)) keep_going();
}

std::size_t OfflineSearch::read_size() const {
  // A hundredth of a second keeps a live pipe current.
  double count = settings.input.sample_rate_hz * std::min(0.01, settings.input.buffer_s / 4);
  if (recording && settings.input.spectra && recording->info().origin == SourceInfo::Origin::stored) {
    // A hundredth of a second may be only a few spectra.
    count = std::max(count, std::floor(static_cast<double>(kLeastBytesAtOnce) / settings.input.sample_bytes()));
  }
  return static_cast<std::size_t>(std::clamp(count, 1.0, samples_at_once(settings.input)));
}

void OfflineSearch::search_rest(Engine& engine, const std::function<void(std::int64_t)>& on_read) const {
  try {
    while (recording) {
      const Block block = recording->read(read_size());
      if (block.samples.empty()) break;
      push(engine, block);
      on_read(recording->info().samples_in(block));
    }
  } catch (const InputError&) {
    // What was read before a recording fails, or is retuned out of the searches' reach, is still searched to its end.
    engine.finish();
    throw;
  }
  engine.push({.end = true});
  drain(engine);
}

void OfflineSearch::finish(Engine& engine, const std::function<void(std::int64_t)>& on_read) const {
  search_rest(engine, on_read);
  std::ranges::for_each(engine.status().searches, warn_of_withheld);
}

std::string describe_interference(const SearchStatus& search) {
  std::string text;
  for (const auto& [reason, count] : search.vetoed) {
    text += fmt::format("{} {} {}", text.empty() ? "vetoed as interference:" : ",", count, reason);
  }
  if (!text.empty()) text += " (keep_vetoed = true shows them)";
  if (search.sensitivity_loss_db > kNotableLossDb) {
    text += fmt::format("{}interference cost {:.1f} dB of sensitivity, with {:.1f}% excised", text.empty() ? "" : "; ",
                        search.sensitivity_loss_db, 100 * search.excised_fraction);
  }
  return text.empty() ? text : fmt::format("search \"{}\": {}", search.name, text);
}

void warn_of_withheld(const SearchStatus& search) {
  if (search.peaks_overflowed > 0) {
    spdlog::warn(
        "search \"{}\": {} of the weakest peaks did not fit their lists; raise the threshold or narrow the band",
        search.name, search.peaks_overflowed);
  }
  if (search.signals_cut_short > 0) {
    spdlog::warn("search \"{}\": {} signal(s) were ended early, because too many were open at once", search.name,
                 search.signals_cut_short);
  }
  // Any signal 10 dB over the threshold brightens more rows than the budget holds.
  if (search.confirmations_skipped > 0) {
    spdlog::info(
        "search \"{}\": {} bright rows beyond the screen's budget were not confirmed, so in crowded frames signals "
        "may be missed or misplaced; screen = false searches them all",
        search.name, search.confirmations_skipped);
  }
  if (search.detections_capped > 0) {
    spdlog::warn("search \"{}\": max_detections_per_s withheld {} more", search.name, search.detections_capped);
  }
  // Strong true signals cost sensitivity too, so only beside an empty result is this a cause for worry.
  if (const std::string toll = describe_interference(search); !toll.empty())
    spdlog::log(search.detections == 0 ? spdlog::level::warn : spdlog::level::info, "{}", toll);
}

void log_search_event(const Event& event) {
  if (event.kind == Event::Kind::gap) {
    spdlog::warn("gap: {} samples are missing from index {}", event.samples.value_or(0), event.index);
  } else if (event.kind == Event::Kind::epoch) {
    if (event.epoch == 0) return;
    spdlog::info("epoch {} starts at index {}, at {} Hz", event.epoch, event.index,
                 event.center_frequency_hz.value_or(0));
  } else {
    const bool is_good = event.kind == Event::Kind::recovery || event.kind == Event::Kind::dump;
    spdlog::log(is_good ? spdlog::level::info : spdlog::level::warn, "{} at index {}: {}", name(event.kind),
                event.index, event.detail);
  }
}

void log_engine_event(const Event& event) {
  if (event.kind != Event::Kind::epoch && event.kind != Event::Kind::gap) log_search_event(event);
}

}  // namespace dechirp
