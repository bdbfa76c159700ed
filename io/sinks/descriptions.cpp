#include "io/sinks/descriptions.hpp"

#include <nlohmann/json.hpp>

#include "io/sinks/array_headers.hpp"
#include "io/sinks/file_series.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

std::string description_text(const nlohmann::json& object, int indent) {
  return object.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <class Result>
nlohmann::json describe_start(const Result& result, double time_s, const Observation& observation) {
  nlohmann::json object;
  object["format_version"] = kStoredFormatVersion;
  if (!result.search.empty()) object["search"] = result.search;
  object["epoch"] = result.epoch;
  object["index"] = result.index;
  object["time_s"] = time_s;
  if (result.time_ns) object["time_ns"] = *result.time_ns;
  if (observation != Observation{}) object["observation"] = nlohmann::json::parse(to_json(observation));
  return object;
}

template <class T>
void describe_rows(nlohmann::json& object, const char* key, std::span<const T> rows, std::optional<std::size_t> only) {
  if (rows.empty()) return;
  for (const T& row : only ? rows.subspan(*only, 1) : rows) object[key].push_back(row);
}

}  // namespace

std::string describe_notice(const StorageNotice& notice) {
  nlohmann::json object;
  object["kind"] = notice.kind;
  object["detail"] = notice.detail;
  if (notice.topic) object["topic"] = *notice.topic;
  if (notice.file) object["file"] = *notice.file;
  if (notice.row) object["row"] = *notice.row;
  if (notice.count) object["count"] = *notice.count;
  return description_text(object, -1);
}

std::string describe_array_file(const PowerArray& array, std::optional<std::size_t> trial,
                                const Observation& observation) {
  const ArrayShape shape(array);
  nlohmann::json object = describe_start(array, static_cast<double>(array.index) / array.sample_rate_hz, observation);
  object["index_step"] = shape.index_step;
  object["sample_rate_hz"] = array.sample_rate_hz;
  object["center_frequency_hz"] = array.center_frequency_hz;
  describe_rows(object, "trials", array.trials, trial);
  describe_rows(object, array.labels_key.c_str(), array.labels, trial);
  if (const auto* axis = std::get_if<FrequencyAxis>(&array.axis)) {
    object["bins"] = shape.bins;
    object["first_frequency_hz"] = axis->first_frequency_hz;
    object["bin_hz"] = axis->bin_hz;
  }
  return description_text(object, 2) + '\n';
}

std::string describe_detections_file(const Detection& detection, const Observation& observation) {
  return description_text(describe_start(detection, detection.time_s, observation), 2) + '\n';
}

}  // namespace dechirp
