#include "daemon/http/messages.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "daemon/http/sample_routes.hpp"
#include "pictures/picture.hpp"
#include "searches/kinds.hpp"

namespace dechirp::http {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const SearchSettings& search) {
  const auto* grid = std::get_if<TrialGrid>(&search.trials);
  const auto [least, most] = grid != nullptr ? std::ranges::min_max_result<double>{grid->min, grid->max}
                                             : std::ranges::minmax(std::get<std::vector<double>>(search.trials));
  Json object{{"name", search.name}, {"kind", search.kind->name}, {"min", least}, {"max", most}};
  if (search.band) object.update({{"center_hz", search.band->center_hz}, {"width_hz", search.band->width_hz}});
  return object;
}

Json describe(std::span<const Field> fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    list.push_back(
        {{"name", field.name}, {"unit", field.unit}, {"label", field.label}, {"shown", !field.shown.empty()}});
  }
  return list;
}

Json describe(const MessageCounts& counts) {
  return {{"detection", counts.detection},
          {"event", counts.event},
          {"spectrum", counts.spectrum},
          {"signal", counts.signal}};
}

int tenths_of_db(float power) {
  using Limits = std::numeric_limits<float>;
  return static_cast<int>(std::lround(100 * std::log10(std::clamp(power, Limits::min(), Limits::max()))));
}

}  // namespace

std::string setup_json(const Settings& settings) {
  const InputSettings& input = settings.input;
  Json setup{{"stream", input.name},
             {"format", input.format.name()},
             {"sample_rate_hz", input.sample_rate_hz},
             {"channels", input.channels},
             {"searches", Json::array()}};
  if (const std::optional<FrequencyChannels>& spectra = input.spectra) {
    setup["spectra"] = {
        {"count", spectra->count}, {"first_frequency_hz", spectra->first_frequency_hz}, {"step_hz", spectra->step_hz}};
  }
  if (keeps_samples(settings)) {
    setup["picture"] = {{"max_values", kMaxPictureValues}, {"max_frame", kMaxPictureFrame}};
    if (settings.dump) setup["download"] = {{"max_samples", kMaxDownloadBytes / input.sample_bytes()}};
  }
  for (const SearchSettings& search : settings.searches) setup["searches"].push_back(describe(search));
  for (const Kind* kind : search_kinds()) {
    setup["kinds"][std::string(kind->name)] = {
        {"trial", kind->trial}, {"fields", describe(kind->fields)}, {"signal_fields", describe(kind->signal_fields)}};
  }
  return setup.dump();
}

std::string streams_json(const Status& status) {
  Json streams = Json::array();
  for (const Status& stream : status.streams) {
    streams.push_back({{"name", stream.name},
                       {"healthy", stream.healthy},
                       {"error", stream.error},
                       {"on_fallback", stream.on_fallback},
                       {"input_silent", stream.input_silent},
                       {"diagnosis", stream.diagnoses.empty() ? "" : stream.diagnoses.front().cause},
                       {"samples_received", stream.samples_received},
                       {"samples_dropped", stream.samples_dropped},
                       {"samples_lost", stream.samples_lost},
                       {"messages_rejected", stream.messages_rejected}});
  }
  // An error may quote a driver, whose text need not be UTF-8.
  return Json{{"uptime_s", status.uptime_s}, {"streams", streams}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string hello_json(std::int64_t run, const MessageCounts& counts) {
  return Json{{"run", std::to_string(run)}, {"counts", describe(counts)}}.dump();
}

std::string heartbeat_json(const Health& health, const MessageCounts& counts) {
  return Json{{"healthy", health.good}, {"health", health.text}, {"counts", describe(counts)}}.dump();
}

std::string to_json(const WaterfallRow& row, std::uint64_t seq) {
  std::vector<int> levels(row.power.size());
  std::ranges::transform(row.power, levels.begin(), tenths_of_db);
  Json object{{"seq", seq}, {"epoch", row.epoch}, {"time_s", row.time_s}};
  if (row.time_ns) object["time_ns"] = *row.time_ns;
  object.update({{"duration_s", row.duration_s},
                 {"center_frequency_hz", row.center_frequency_hz},
                 {"first_frequency_hz", row.first_frequency_hz},
                 {"bin_hz", row.bin_hz},
                 {"tenths_db", levels}});
  return object.dump();
}

}  // namespace dechirp::http
