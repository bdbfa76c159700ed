#include "daemon/status_totals.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dechirp {
namespace {

template <class Part, class... Members>
void add_members(Part& total, const Part& part, Members... members) {
  ((total.*members += part.*members), ...);
}

template <class Part, class... Members>
void keep_largest(Part& total, const Part& part, Members... members) {
  ((total.*members = std::max(total.*members, part.*members)), ...);
}

void add_latency(LatencySummary& total, const LatencySummary& part) {
  using L = LatencySummary;
  keep_largest(total, part, &L::p50, &L::p99, &L::p999, &L::max);
  add_members(total, part, &L::count, &L::sum);
  std::ranges::transform(total.at_most, part.at_most, total.at_most.begin(), std::plus{});
}

void add_search_counts(SearchStatus& total, const SearchStatus& part) {
  using S = SearchStatus;
  add_members(total, part, &S::frames, &S::detections, &S::detections_capped, &S::peaks_overflowed,
              &S::confirmations_skipped, &S::signals, &S::signals_cut_short);
  for (const auto& [reason, count] : part.vetoed) total.vetoed[reason] += count;
}

SearchStatus& search_like(const SearchStatus& search, Status& total) {
  const auto found = std::ranges::find(total.searches, search.name, &SearchStatus::name);
  return found != total.searches.end()
             ? *found
             : total.searches.emplace_back(SearchStatus{.name = search.name, .grid = search.grid});
}

void add_comparison(ComparisonStatus& total, const ComparisonStatus& part) {
  using C = ComparisonStatus;
  add_members(total, part, &C::frames, &C::screen_checked, &C::screen_missed);
  keep_largest(total, part, &C::max_error, &C::speed_ratio);
}

/// Each cause is told once for each search, with the first stream that has it.
void add_diagnoses(Status& total, const Status& stream, bool names_stream) {
  for (Diagnosis diagnosis : stream.diagnoses) {
    const auto is_same = [&](const Diagnosis& told) {
      return told.cause == diagnosis.cause && told.search == diagnosis.search;
    };
    if (names_stream && std::ranges::any_of(total.diagnoses, is_same)) continue;
    if (names_stream) diagnosis.message = fmt::format("stream \"{}\": {}", stream.name, diagnosis.message);
    total.diagnoses.push_back(std::move(diagnosis));
  }
}

void add_state(Status& total, const Status& stream) {
  using S = SearchStatus;
  add_members(total, stream, &Status::samples_pending, &Status::buffer_bytes, &Status::detections_held);
  keep_largest(total, stream, &Status::clipped_fraction, &Status::on_fallback);
  keep_largest(total.load, stream.load, &Load::device_busy_fraction);
  // 0 stands for a stream with nothing to do.
  if (total.load.headroom == 0 || (stream.load.headroom > 0 && stream.load.headroom < total.load.headroom))
    total.load.headroom = stream.load.headroom;
  total.healthy &= stream.healthy;
  total.input_silent &= stream.input_silent;
  if (total.device.find(stream.device) == std::string::npos) total.device += "; " + stream.device;
  if (stream.last_rejection) total.last_rejection = stream.last_rejection;
  if (stream.compare) add_comparison(total.compare ? *total.compare : total.compare.emplace(), *stream.compare);
  for (const S& search : stream.searches) {
    keep_largest(search_like(search, total), search, &S::blanked_fraction, &S::kurtosis_blanked_fraction,
                 &S::excised_fraction, &S::sensitivity_loss_db);
  }
}

}  // namespace

void add_counts(Status& total, const Status& stream) {
  add_members(total, stream, &Status::samples_received, &Status::samples_processed, &Status::samples_dropped,
              &Status::samples_lost, &Status::messages_rejected, &Status::failovers, &Status::dumps_written,
              &Status::dumps_failed);
  keep_largest(total, stream, &Status::reloads);
  if (stream.packets) {
    PacketCounts& packets = total.packets ? *total.packets : total.packets.emplace();
    for (const PacketCounterName& counter : kPacketCounters) add_members(packets, *stream.packets, counter.member);
  }
  add_latency(total.latency_us, stream.latency_us);
  for (std::size_t i = 0; i < kStageNames.size(); ++i) add_latency(total.stages_us.at(i), stream.stages_us.at(i));
  for (const SearchStatus& search : stream.searches) add_search_counts(search_like(search, total), search);
}

Status total_of(std::vector<Status> streams, const Status& departed) {
  const Status& first = streams.front();
  Status total{.backend = first.backend,
               .device = first.device,
               .epoch = first.epoch,
               .latency_us = {},
               .searches = {},
               .index = first.index,
               .input = first.input,
               .input_silent = true};
  for (const Status& stream : streams) {
    add_counts(total, stream);
    add_state(total, stream);
    add_diagnoses(total, stream, streams.size() > 1);
  }
  const std::size_t running = total.searches.size();
  add_counts(total, departed);
  total.searches.resize(running);
  total.streams = std::move(streams);
  return total;
}

}  // namespace dechirp
