#include "library/shards/part.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "config/hints.hpp"
#include "config/tables/packets.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kPartStart = R"({"dechirp_part":)";
constexpr std::string_view kEndingStart = R"({"finished":)";

std::string line_of(const Json& object) { return object.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::uint32_t chain_crc(std::uint32_t before, const std::string& line) {
  boost::crc_32_type crc(before);
  crc.process_bytes(line.data(), line.size());
  return crc.checksum();
}

/// As in the JSON of results.
Json real(double value) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest);
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class T>
std::optional<T> unless_null(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

Json encode(const Detection& d) {
  Json values = Json::array();
  for (const FieldValue& value : d.values) {
    const double* const number = std::get_if<double>(&value);
    values.push_back(number != nullptr ? real(*number) : std::visit([](const auto& any) { return Json(any); }, value));
  }
  const Json extent = Json::array({d.extent.first, d.extent.samples, real(d.extent.low_hz), real(d.extent.high_hz)});
  const Json members =
      d.members ? Json::array({d.members->count, d.members->trial, d.members->first, d.members->last}) : Json();
  return Json::array({d.index, real(d.time_s), or_null(d.time_ns), real(d.snr_db), real(d.log10_p),
                      real(d.valid_fraction), values, extent, d.veto, real(d.sigma), members});
}

Detection decode(const Json& list, const Kind* kind, std::int64_t epoch) {
  const Json& extent = list.at(7);
  Detection detection{.search = {},
                      .kind = kind,
                      .epoch = epoch,
                      .index = list.at(0),
                      .time_s = list.at(1),
                      .time_ns = unless_null<std::int64_t>(list.at(2)),
                      .snr_db = list.at(3),
                      .log10_p = list.at(4),
                      .valid_fraction = list.at(5),
                      .extent = {extent.at(0), extent.at(1), extent.at(2), extent.at(3)},
                      .veto = list.at(8),
                      .sigma = list.at(9)};
  for (const Json& value : list.at(6)) {
    detection.values.push_back(value.is_string()         ? FieldValue(value.get<std::string>())
                               : value.is_number_float() ? FieldValue(value.get<double>())
                                                         : FieldValue(value.get<std::int64_t>()));
  }
  if (detection.values.size() > kind->fields.size()) throw std::out_of_range("a detection has too many values");
  if (const Json& members = list.at(10); !members.is_null())
    detection.members = Members{members.at(0), members.at(1), members.at(2), members.at(3)};
  return detection;
}

Json encode(const PartHeading& heading) {
  const auto anchored = [](const std::string& path) {
    return path.empty() ? path : std::filesystem::absolute(path).string();
  };
  const auto& [config, recording, read, shard, signals, packets] = heading.order;
  return {{"dechirp_part", DECHIRP_VERSION},
          {"shard", shard.index},
          {"shards", shard.count},
          {"signals", signals},
          {"recording", anchored(recording)},
          {"channel", or_null(read.channel)},
          {"member", read.member},
          {"start_s", read.start_s},
          {"duration_s", or_null(read.duration_s)},
          {"port", or_null(read.port)},
          {"packets", packets},
          {"config", anchored(config.file)},
          {"preset", config.preset},
          {"toml", config.toml},
          {"overrides", config.overrides},
          {"stream", config.stream},
          {"recording_fingerprint", heading.recording_fingerprint},
          {"settings_fingerprint", heading.settings_fingerprint},
          {"by_trial", heading.by_trial}};
}

PartHeading decode_heading(const Json& object) {
  const Shard shard{object.at("shard"), object.at("shards")};
  if (shard.index >= shard.count || shard.count > kMaxShards) throw std::out_of_range("there is no such shard");
  const std::vector<std::string> packets = object.at("packets");
  return {{{object.at("config"), object.at("preset"), object.at("toml"), object.at("overrides"), object.at("stream")},
           object.at("recording"),
           {.channel = unless_null<std::uint32_t>(object.at("channel")),
            .member = object.at("member"),
            .start_s = object.at("start_s"),
            .duration_s = unless_null<double>(object.at("duration_s")),
            .packets = packets.empty() ? std::nullopt : std::optional(config::read_packets(packets)),
            .port = unless_null<std::uint32_t>(object.at("port"))},
           shard,
           object.at("signals"),
           packets},
          object.at("recording_fingerprint"),
          object.at("settings_fingerprint"),
          object.at("by_trial")};
}

PartEnding decode_ending(const Json& object) {
  PartEnding ending{object.at("backend")};
  for (const Json& search : object.at("searches")) {
    ending.searches.push_back({.name = search.at("name"),
                               .peaks_overflowed = search.at("peaks_overflowed"),
                               .confirmations_skipped = search.at("confirmations_skipped"),
                               .excised_fraction = search.at("excised_fraction"),
                               .sensitivity_loss_db = search.at("sensitivity_loss_db")});
  }
  return ending;
}

void for_each_line(const std::string& path, const std::function<void(const std::string&)>& take) {
  std::ifstream file(path, std::ios::binary);
  try {
    for (std::string line; std::getline(file, line);) take(line);
  } catch (const Json::exception& error) {
    refuse_file(path, fmt::format("it is damaged ({}).\nSearch that shard again", config::shown(error.what())));
  } catch (const std::out_of_range& error) {
    refuse_file(path, fmt::format("it is damaged ({}).\nSearch that shard again", error.what()));
  }
  if (!file.eof()) refuse_file(path, std::strerror(errno));
}

}  // namespace

PartWriter::PartWriter(const PartHeading& heading, Write write) : write_(std::move(write)) {
  this->write(line_of(encode(heading)));
}

void PartWriter::write(const std::string& line) {
  crc_ = chain_crc(crc_, line);
  write_(line);
}

void PartWriter::write(std::size_t search, const Findings& findings) {
  Json found = Json::array();
  for (const Detection& detection : findings.detections) found.push_back(encode(detection));
  write(line_of({{"search", search},
                 {"epoch", findings.epoch},
                 {"spans", {findings.first, findings.last}},
                 {"found", std::move(found)}}));
}

void PartWriter::add(std::size_t search, const SpanFindings& findings) {
  const Findings fresh{findings.epoch, findings.span, findings.span};
  const auto [entry, is_new] = open_.try_emplace(search, fresh);
  Findings& open = entry->second;
  if (!is_new && findings.span - 1 != open.last) write(search, std::exchange(open, fresh));
  open.last = findings.span;
  if (findings.detections.empty() && findings.span != kEndOfSpans) return;
  open.detections.assign(findings.detections.begin(), findings.detections.end());
  write(search, open);
  open_.erase(entry);
}

void PartWriter::add(std::size_t search, std::int64_t span, const TrialResults& results) {
  write(line_of({{"search", search}, {"span", span}, {"first_group", results.first_group}, {"words", results.words}}));
}

void PartWriter::finish(const PartEnding& ending) {
  for (const auto& [search, findings] : std::exchange(open_, {})) write(search, findings);
  Json searches = Json::array();
  for (const SearchStatus& search : ending.searches) {
    searches.push_back({{"name", search.name},
                        {"peaks_overflowed", search.peaks_overflowed},
                        {"confirmations_skipped", search.confirmations_skipped},
                        {"excised_fraction", real(search.excised_fraction)},
                        {"sensitivity_loss_db", real(search.sensitivity_loss_db)}});
  }
  write(line_of({{"finished", crc_}, {"backend", ending.backend}, {"searches", std::move(searches)}}));
}

bool starts_part(std::string_view line) { return line.starts_with(kPartStart); }

Part::Part(std::string file) : path(std::move(file)) {
  bool has_begun = false;
  bool has_ended = false;
  std::uint32_t crc = 0;
  for_each_line(path, [&](const std::string& line) {
    if (has_ended) refuse_file(path, "it goes on after its shard's end.\nKeep each shard in a file of its own");
    if (!std::exchange(has_begun, true)) {
      if (!starts_part(line)) refuse_file(path, "it is not a part.\nSearch that shard again with --for-merge");
      const Json object = Json::parse(line);
      if (object.at("dechirp_part") != DECHIRP_VERSION)
        refuse_file(path, "another version of dechirp wrote it.\nMerge with that one, or search the shard again");
      heading = decode_heading(object);
    }
    has_ended = line.starts_with(kEndingStart) && Json::accept(line);
    if (has_ended) {
      const Json object = Json::parse(line);
      if (object.at("finished") != crc) throw std::out_of_range("its checksum is wrong");
      ending = decode_ending(object);
    }
    crc = chain_crc(crc, line);
  });
  if (!has_begun) refuse_file(path, "it is empty, so its shard did not finish.\nSearch that shard again");
  if (has_ended) return;
  refuse_file(path, fmt::format("shard {}/{} did not finish.\nSearch it again", heading.order.shard.index,
                                heading.order.shard.count));
}

void Part::read(const std::vector<const Kind*>& kinds, const PartVisitor& visitor) const {
  for_each_line(path, [&](const std::string& line) {
    if (starts_part(line) || line.starts_with(kEndingStart)) return;
    const Json object = Json::parse(line);
    const std::size_t search = object.at("search");
    const Kind* const kind = kinds.at(search);
    if (object.contains("words"))
      return visitor.trial_results(search, object.at("span"), {object.at("first_group"), object.at("words")});
    Findings findings{object.at("epoch"), object.at("spans").at(0), object.at("spans").at(1)};
    if (findings.first > findings.last) throw std::out_of_range("its spans run backwards");
    for (const Json& found : object.at("found")) findings.detections.push_back(decode(found, kind, findings.epoch));
    visitor.findings(search, std::move(findings));
  });
}

}  // namespace dechirp
