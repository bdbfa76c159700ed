#include "signal/json.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

namespace dechirp {
namespace {

using Json = nlohmann::ordered_json;

template <class Float>
Float finite(Float value) {
  constexpr Float kLargest = std::numeric_limits<Float>::max();
  return std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest);
}

void make_finite(Json& value) {
  if (value.is_number_float()) value = finite(value.get<double>());
  if (value.is_structured()) std::ranges::for_each(value, make_finite);
}

std::string text_of(Json object) {
  make_finite(object);
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json describe(const FieldValue& field) {
  return std::visit([](const auto& value) { return Json(value); }, field);
}

Json describe(const LatencySummary& latency) {
  return {{"p50", latency.p50}, {"p99", latency.p99}, {"p999", latency.p999}, {"max", latency.max}};
}

Json describe(const Observation& observation) {
  Json object = Json::object();
  if (!observation.source.empty()) object["source"] = observation.source;
  if (!observation.telescope.empty()) object["telescope"] = observation.telescope;
  if (observation.ra_deg) object["ra_deg"] = *observation.ra_deg;
  if (observation.dec_deg) object["dec_deg"] = *observation.dec_deg;
  if (observation.dm) object["dm"] = *observation.dm;
  return object;
}

Json describe(const Stream& stream) {
  Json object{{"format", stream.format.name()}, {"sample_rate_hz", stream.sample_rate_hz}};
  if (const std::optional<FrequencyChannels>& spectra = stream.spectra) {
    object["spectra"] = {{"count", spectra->count},
                         {"first_frequency_hz", spectra->first_frequency_hz},
                         {"step_hz", spectra->step_hz},
                         {"per_coarse_channel", spectra->per_coarse_channel}};
  }
  object["observation"] = describe(stream.observation);
  return object;
}

Json describe(const PacketCounts& counts) {
  Json object;
  for (const PacketCounterName& counter : kPacketCounters) object[counter.name] = counts.*counter.member;
  return object;
}

Json describe(const SearchGrid& grid) {
  return {{"min_trial", grid.min_trial},
          {"max_trial", grid.max_trial},
          {"span_s", grid.span_s},
          {"step_s", grid.step_s},
          {"bin_hz", grid.bin_hz}};
}

Json describe(const Status& status) {
  Json object{{"backend", status.backend},
              {"device", status.device},
              {"epoch", status.epoch},
              {"samples_received", status.samples_received},
              {"samples_processed", status.samples_processed},
              {"samples_dropped", status.samples_dropped},
              {"samples_pending", status.samples_pending},
              {"samples_lost", status.samples_lost},
              {"messages_rejected", status.messages_rejected},
              {"index", status.index},
              {"healthy", status.healthy},
              {"input_silent", status.input_silent},
              {"on_fallback", status.on_fallback},
              {"failovers", status.failovers},
              {"reloads", status.reloads},
              {"dumps_written", status.dumps_written},
              {"dumps_failed", status.dumps_failed},
              {"uptime_s", status.uptime_s},
              {"clipped_fraction", status.clipped_fraction},
              {"latency_us", describe(status.latency_us)}};
  for (std::size_t i = 0; i < kStageNames.size(); ++i) {
    object["stages_us"][kStageNames.at(i)] = describe(status.stages_us.at(i));
  }
  object["device_busy_fraction"] = status.load.device_busy_fraction;
  object["headroom"] = status.load.headroom;
  object["buffer_bytes"] = status.buffer_bytes;
  if (const std::optional<ComparisonStatus>& compare = status.compare) {
    object["compare"] = {{"frames", compare->frames},
                         {"max_error", compare->max_error},
                         {"speed_ratio", compare->speed_ratio},
                         {"screen_checked", compare->screen_checked},
                         {"screen_missed", compare->screen_missed}};
  }
  if (const std::optional<Rejection>& last = status.last_rejection) {
    object["last_rejection"] = {{"sender", last->sender}, {"cause", last->cause}};
  }
  if (status.packets) object["packets"] = describe(*status.packets);
  Json& diagnoses = object["diagnoses"] = Json::array();
  for (const Diagnosis& diagnosis : status.diagnoses) {
    diagnoses.push_back({{"cause", diagnosis.cause}, {"message", diagnosis.message}});
    if (!diagnosis.search.empty()) diagnoses.back()["search"] = diagnosis.search;
  }
  object["input"] = describe(status.input);
  Json& searches = object["searches"] = Json::array();
  for (const SearchStatus& search : status.searches) {
    searches.push_back({{"name", search.name},
                        {"frames", search.frames},
                        {"detections", search.detections},
                        {"detections_capped", search.detections_capped},
                        {"signals", search.signals},
                        {"signals_cut_short", search.signals_cut_short},
                        {"peaks_overflowed", search.peaks_overflowed},
                        {"confirmations_skipped", search.confirmations_skipped},
                        {"blanked_fraction", search.blanked_fraction},
                        {"kurtosis_blanked_fraction", search.kurtosis_blanked_fraction},
                        {"excised_fraction", search.excised_fraction},
                        {"sensitivity_loss_db", search.sensitivity_loss_db},
                        {"vetoed", search.vetoed},
                        {"grid", describe(search.grid)}});
  }
  object["detections_held"] = status.detections_held;
  if (!status.name.empty()) object.update({{"name", status.name}, {"endpoint", status.endpoint}});
  if (status.device_index) object["device_index"] = *status.device_index;
  if (!status.error.empty()) object["error"] = status.error;
  return object;
}

}  // namespace

std::string to_json(const Observation& observation) { return text_of(describe(observation)); }

std::string to_json(const Detection& detection, std::uint64_t seq) {
  Json object{{"seq", seq}, {"search", detection.search}, {"kind", detection.kind->name}};
  for (std::size_t i = 0; i < detection.values.size(); ++i) {
    object[std::string(detection.kind->fields[i].name)] = describe(detection.values[i]);
  }
  object["epoch"] = detection.epoch;
  object["index"] = detection.index;
  object["time_s"] = detection.time_s;
  if (detection.time_ns) object["time_ns"] = *detection.time_ns;
  object["snr_db"] = detection.snr_db;
  object["log10_p"] = detection.log10_p;
  object["valid_fraction"] = detection.valid_fraction;
  object["sigma"] = detection.sigma;
  object["stream"] = detection.stream;
  if (const std::optional<Members>& members = detection.members) {
    object["members"] = {
        {"count", members->count}, {"trial", members->trial}, {"first", members->first}, {"last", members->last}};
  }
  if (!detection.veto.empty()) object["veto"] = detection.veto;
  return text_of(std::move(object));
}

std::string to_json(const Signal& signal, std::uint64_t seq) {
  Json object{{"seq", seq},          {"search", signal.search}, {"id", signal.id},       {"class", signal.class_name},
              {"open", signal.open}, {"epoch", signal.epoch},   {"index", signal.index}, {"samples", signal.samples}};
  if (signal.time_ns) object["time_ns"] = *signal.time_ns;
  object["start_s"] = signal.start_s;
  object["duration_s"] = signal.duration_s;
  object["frequency_hz"] = signal.frequency_hz;
  object["bandwidth_hz"] = signal.bandwidth_hz;
  if (signal.rate_hz_per_s) object["rate_hz_per_s"] = *signal.rate_hz_per_s;
  if (signal.period_s) object["period_s"] = *signal.period_s;
  if (signal.count) object["count"] = *signal.count;
  object["snr_db"] = signal.snr_db;
  object["sigma"] = signal.sigma;
  object["log10_p"] = signal.log10_p;
  object["detections"] = signal.detections;
  object["stream"] = signal.stream;
  for (const auto& [key, value] : signal.values) object[key] = describe(value);
  Json& track = object["track"] = Json::array();
  for (const TrackPoint& point : signal.track) track.push_back({point.time_s, point.frequency_hz});
  return text_of(std::move(object));
}

std::string to_json(const PowerArray& array, std::uint64_t seq) {
  Json object{{"seq", seq}, {"epoch", array.epoch}, {"index", array.index}};
  object["time_s"] = static_cast<double>(array.index) / array.sample_rate_hz;
  object["stream"] = array.stream;
  if (array.time_ns) object["time_ns"] = *array.time_ns;
  object["sample_rate_hz"] = array.sample_rate_hz;
  object["center_frequency_hz"] = array.center_frequency_hz;
  if (array.search.empty()) {
    object["shape"] = std::array{array.power.size()};
  } else {
    const std::size_t rows = std::max<std::size_t>(array.trials.size(), 1);
    object["search"] = array.search;
    object["trials"] = array.trials;
    if (!array.labels.empty()) object[array.labels_key] = array.labels;
    object["shape"] = std::array{rows, array.power.size() / rows};
  }
  if (const auto* axis = std::get_if<FrequencyAxis>(&array.axis)) {
    object["first_frequency_hz"] = axis->first_frequency_hz;
    object["bin_hz"] = axis->bin_hz;
  }
  object["index_step"] = std::visit([](const auto& axis) { return axis.index_step; }, array.axis);
  return text_of(std::move(object));
}

std::string to_json(const Profile& profile, std::uint64_t seq) {
  // A hundredth of the noise keeps the text short.
  const auto rounded = [](const std::vector<float>& row) {
    Json values = Json::array();
    for (const double value : row) values.push_back(std::round(100 * value) / 100);
    return values;
  };
  Json object{{"seq", seq}, {"search", profile.search}, {"epoch", profile.epoch}, {"index", profile.index}};
  object["stream"] = profile.stream;
  object["time_s"] = profile.time_s;
  if (profile.time_ns) object["time_ns"] = *profile.time_ns;
  object["duration_s"] = profile.duration_s;
  object["open"] = profile.open;
  object["period_s"] = profile.period_s;
  object["dm"] = profile.dm;
  object["sigma"] = profile.sigma;
  object["width_s"] = profile.width_s;
  if (!profile.veto.empty()) object["veto"] = profile.veto;
  object["values"] = rounded(profile.values);
  for (const auto& [key, rows] : {std::pair{"by_time", &profile.by_time}, {"by_frequency", &profile.by_frequency}})
    std::ranges::transform(*rows, std::back_inserter(object[key] = Json::array()), rounded);
  object["frequencies_hz"] = profile.frequencies_hz;
  return text_of(std::move(object));
}

std::string to_json(const Status& status, std::uint64_t seq) {
  Json object{{"seq", seq}};
  object.update(describe(status));
  for (const Status& stream : status.streams) {
    Json& own = object["streams"].emplace_back(describe(stream));
    for (const char* key : {"stages_us", "uptime_s"}) own.erase(key);
  }
  return text_of(std::move(object));
}

std::string to_json(const Event& event, std::uint64_t seq) {
  Json object{{"seq", seq}, {"kind", name(event.kind)}, {"epoch", event.epoch}, {"index", event.index}};
  if (event.samples) object["samples"] = *event.samples;
  if (event.center_frequency_hz) object["center_frequency_hz"] = *event.center_frequency_hz;
  if (!event.detail.empty()) object["detail"] = event.detail;
  object["stream"] = event.stream;
  return text_of(std::move(object));
}

bool is_common_signal_key(std::string_view key) {
  // clang-format off
  constexpr std::string_view kKeys[]{
      "seq", "search", "id", "class", "open", "epoch", "index", "samples", "time_ns", "start_s", "duration_s",
      "frequency_hz", "bandwidth_hz", "rate_hz_per_s", "period_s", "count", "snr_db", "sigma", "log10_p", "detections",
      "stream", "track"};
  // clang-format on
  return std::ranges::count(kKeys, key) > 0;
}

void copy_finite(std::span<const float> power, std::span<std::byte> bytes) {
  for (std::size_t i = 0; i < power.size(); ++i) {
    const float value = finite(power[i]);
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
}

}  // namespace dechirp
