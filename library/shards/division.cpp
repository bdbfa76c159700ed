#include "library/shards/division.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <cmath>
#include <numeric>

#include "dechirp/error.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "pipeline/post/detector.hpp"
#include "pipeline/post/stages.hpp"
#include "pipeline/trial_sharing.hpp"

namespace dechirp {
namespace {

/// The samples before a span that a search must be given to decide that span as it would in the whole stream. Its
/// operations settle first, then its detector, and then its stages.
double overlap_of(const SearchPlan& plan) {
  const Needs needs = plan.bank.needs();
  const double memory = needs.warm_up_samples + (plan.bank.circular ? 0 : needs.replay_samples) +
                        detector_memory_samples(plan) + Stages::memory_samples(plan);
  // All of those count whole frames, and the overlap starts within one.
  return memory > 0 ? memory + static_cast<double>(plan.bank.hop * plan.decimation()) : 0;
}

/// Estimates stand still in a gap, so only samples that are there count towards an overlap.
std::int64_t lead_in_for(const Settings& settings, const RecordingMap& map, std::int64_t first) {
  const RecordingMap::Run& run = map.run_at(first - 1);
  const std::int64_t epoch_offset = map.runs_of(run.epoch).front().offset;
  // With one sample at least, the engine knows the epoch that the cut may end.
  std::int64_t lead_in = first - 1;
  for (const SearchPlan& plan : searches_among(outline_searches(settings_at(settings, run.center_frequency_hz)))) {
    FrameCursor cursor(plan, 1);
    cursor.advance(run.index + first - run.offset);
    const std::int64_t undecided = std::min(map.offset_of(run.epoch, cursor.unfinished_from()), first);
    const double overlap = std::min(overlap_of(plan), static_cast<double>(undecided - epoch_offset));
    lead_in = std::min<std::int64_t>(lead_in, undecided - std::llround(overlap));
  }
  return lead_in;
}

/// Each group goes to the shard in whose share of the work its middle lies.
TrialShare share_of_groups(std::size_t search, const std::vector<double>& work, const Shard& shard) {
  const double total = std::accumulate(work.begin(), work.end(), 0.0);
  TrialShare share{search};
  double before = 0;
  for (const double group : work) {
    const double owner = std::min(std::floor((before + group / 2) / total * shard.count), shard.count - 1.0);
    share.first += owner < shard.index ? 1 : 0;
    share.end += owner <= shard.index ? 1 : 0;
    before += group;
  }
  return share;
}

}  // namespace

Settings settings_at(Settings settings, double center_hz) {
  if (depends_on_center(settings)) settings.input.center_frequency_hz = center_hz;
  return settings;
}

std::vector<SearchPlan> searches_among(std::vector<SearchPlan> plans) {
  std::erase_if(plans, [](const SearchPlan& plan) { return plan.role != SearchPlan::Role::detections; });
  return plans;
}

TimeShare share_of_time(const Settings& settings, const RecordingMap& map, const Shard& shard) {
  const auto cut = [&](std::int64_t index) {
    return map.samples() / shard.count * index + map.samples() % shard.count * index / shard.count;
  };
  const std::int64_t first = cut(shard.index);
  return {first == 0 ? 0 : lead_in_for(settings, map, first), first, cut(shard.index + 1)};
}

std::vector<TrialShare> shares_of_trials(const Settings& settings, const RecordingMap& map, const Shard& shard) {
  const bool is_forced = shard.by == Shard::By::trial;
  std::vector<TrialShare> shares;
  if (shard.by == Shard::By::time || (!is_forced && shard.count == 1)) return shares;
  const std::vector<SearchPlan> plans = searches_among(outline_searches(settings));
  const std::int64_t extent = map.runs().back().end() - map.runs().front().index;
  for (std::size_t search = 0; search < plans.size() && map.runs().back().epoch == 0; ++search) {
    const SearchPlan& plan = plans[search];
    const TrialSharing* const sharing = plan.chain_search ? plan.chain_search->trial_sharing() : nullptr;
    const std::vector<double> work = sharing != nullptr ? sharing->work(plan) : std::vector<double>{};
    if (work.size() > 1 && (is_forced || extent < 2 * plan.bank.span_length() * plan.decimation()))
      shares.push_back(share_of_groups(search, work, shard));
  }
  if (is_forced && shares.empty()) {
    throw InputError(map.runs().back().epoch > 0
                         ? "a recording that is retuned or starts again cannot be cut by trial.\nCut it by time."
                         : "none of these searches can be cut by trial.\nCut them by time.");
  }
  return shares;
}

std::uint32_t fingerprint_of(const Settings& settings) {
  boost::crc_32_type crc;
  const auto digest = [&crc](const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    crc.process_bytes(bytes.data(), bytes.size());
    crc.process_byte(0);
  };
  digest(settings.text);
  digest(settings.input.name);
  for (const std::string& assignment : settings.overrides) {
    if (!assignment.starts_with("compute.")) digest(assignment);
  }
  for (const SearchSettings& search : settings.searches) {
    digest(search.masked_channels);
    for (const RecordedWaveform& waveform : search.waveforms) digest(waveform.samples);
  }
  return crc.checksum();
}

}  // namespace dechirp
