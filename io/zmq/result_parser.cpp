#include "io/zmq/result_parser.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "dechirp/error.hpp"
#include "io/zmq/topics.hpp"
#include "searches/kinds.hpp"
#include "signal/block.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

[[noreturn]] void reject_result_field(std::string_view key) {
  throw InputError(fmt::format("its \"{}\" is missing or wrong", key));
}

class ResultFields {
 public:
  explicit ResultFields(const nlohmann::json& object) : object_(object) {}

  [[nodiscard]] bool has(const char* key) const { return object_.contains(key); }
  [[nodiscard]] double number(const char* key) const { return at(key, &nlohmann::json::is_number); }
  [[nodiscard]] double positive(const char* key) const {
    if (!(number(key) > 0)) reject_result_field(key);
    return number(key);
  }
  [[nodiscard]] bool flag(const char* key) const { return at(key, &nlohmann::json::is_boolean); }
  [[nodiscard]] std::string text(const char* key) const { return at(key, &nlohmann::json::is_string); }
  [[nodiscard]] std::int64_t whole(const char* key, std::int64_t least = -2 * kMaxIndex,
                                   std::int64_t most = 2 * kMaxIndex) const {
    const nlohmann::json& field = at(key, &nlohmann::json::is_number_integer);
    const auto value = field.get<std::int64_t>();
    if (value < least || value > most || (field.is_number_unsigned() && value < 0)) reject_result_field(key);
    return value;
  }
  [[nodiscard]] std::optional<std::int64_t> time_ns() const {
    using Limits = std::numeric_limits<std::int64_t>;
    return has("time_ns") ? std::optional(whole("time_ns", Limits::min(), Limits::max())) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> number_within(const char* key, double limit) const {
    if (!has(key)) return std::nullopt;
    if (std::abs(number(key)) > limit) reject_result_field(key);
    return number(key);
  }
  [[nodiscard]] ResultFields inner(const char* key) const { return ResultFields(at(key, &nlohmann::json::is_object)); }

  [[nodiscard]] std::optional<Members> members() const {
    if (!has("members")) return std::nullopt;
    const ResultFields cells = inner("members");
    return Members{cells.whole("count"), cells.whole("trial"), cells.whole("first"), cells.whole("last")};
  }

  using TypeTest = bool (nlohmann::json::*)() const noexcept;
  template <class T>
  [[nodiscard]] std::vector<T> list(const char* key, TypeTest is_item) const {
    std::vector<T> items;
    for (const nlohmann::json& item : at(key, &nlohmann::json::is_array)) {
      if (!(item.*is_item)()) reject_result_field(key);
      items.push_back(item.get<T>());
    }
    return items;
  }

 private:
  [[nodiscard]] const nlohmann::json& at(const char* key, TypeTest is_right) const {
    const auto field = object_.find(key);
    if (field == object_.end() || !((*field).*is_right)()) reject_result_field(key);
    return *field;
  }

  const nlohmann::json& object_;
};

std::vector<FieldValue> parse_values(const ResultFields& fields, const Kind& kind) {
  std::vector<FieldValue> values;
  for (const Field& field : kind.fields) {
    const std::string key(field.name);
    // The details that tables leave out may be unknown, or newer than the service.
    if (field.shown.empty() && !fields.has(key.c_str())) break;
    if (field.type == Field::Type::real) values.emplace_back(fields.number(key.c_str()));
    if (field.type == Field::Type::whole) values.emplace_back(fields.whole(key.c_str()));
    if (field.type == Field::Type::text) values.emplace_back(fields.text(key.c_str()));
  }
  return values;
}

std::vector<TrackPoint> parse_track(const ResultFields& fields) {
  std::vector<TrackPoint> track;
  for (const nlohmann::json& point : fields.list<nlohmann::json>("track", &nlohmann::json::is_array)) {
    if (point.size() != 2 || !point[0].is_number() || !point[1].is_number()) reject_result_field("track");
    track.push_back({point[0].get<double>(), point[1].get<double>()});
  }
  return track;
}

std::vector<std::pair<std::string, FieldValue>> parse_other_values(const nlohmann::json& signal) {
  std::vector<std::pair<std::string, FieldValue>> values;
  for (const auto& [key, value] : signal.items()) {
    if (is_common_signal_key(key) || key == "run") continue;
    if (value.is_number_float()) values.emplace_back(key, value.get<double>());
    if (value.is_number_integer()) values.emplace_back(key, value.get<std::int64_t>());
    if (value.is_string()) values.emplace_back(key, value.get<std::string>());
  }
  return values;
}

Stream parse_stream(const ResultFields& fields) {
  const std::optional<SampleFormat> format = parse_sample_format(fields.text("format"));
  if (!format) reject_result_field("format");
  Stream stream{.format = *format, .sample_rate_hz = fields.positive("sample_rate_hz")};
  if (fields.has("spectra")) {
    constexpr std::int64_t kMost = std::numeric_limits<std::uint32_t>::max();
    const ResultFields spectra = fields.inner("spectra");
    if (spectra.number("step_hz") == 0) reject_result_field("step_hz");
    stream.spectra = {static_cast<std::uint32_t>(spectra.whole("count", 1, kMost)),
                      spectra.number("first_frequency_hz"), spectra.number("step_hz"),
                      static_cast<std::uint32_t>(spectra.whole("per_coarse_channel", 0, kMost))};
  }
  const ResultFields observation = fields.inner("observation");
  stream.observation = {.source = observation.has("source") ? observation.text("source") : "",
                        .telescope = observation.has("telescope") ? observation.text("telescope") : "",
                        .ra_deg = observation.number_within("ra_deg", 360),
                        .dec_deg = observation.number_within("dec_deg", 90),
                        .dm = observation.number_within("dm", std::numeric_limits<double>::max())};
  return stream;
}

}  // namespace

std::optional<Status> parse_description(const Result& result) {
  const ResultFields fields(result.object);
  try {
    Status status;
    status.input = parse_stream(fields.inner("input"));
    for (const nlohmann::json& object : fields.list<nlohmann::json>("searches", &nlohmann::json::is_object)) {
      const ResultFields search(object);
      const ResultFields grid = search.inner("grid");
      status.searches.push_back({.name = search.text("name"),
                                 .grid = {grid.number("min_trial"), grid.number("max_trial"), grid.number("span_s"),
                                          grid.number("step_s"), grid.number("bin_hz")}});
    }
    return status;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<Event> parse_dump_event(const Result& result) {
  const ResultFields fields(result.object);
  for (const Event::Kind kind : {Event::Kind::dump, Event::Kind::dump_failed}) {
    if (fields.text("kind") != name(kind)) continue;
    return Event{.kind = kind,
                 .epoch = fields.whole("epoch"),
                 .index = fields.whole("index"),
                 .samples = fields.has("samples") ? fields.whole("samples") : 0,
                 .detail = fields.text("detail")};
  }
  return std::nullopt;
}

Profile parse_profile_heading(const Result& result) {
  const ResultFields fields(result.object);
  return {.search = fields.text("search"),
          .time_s = fields.number("time_s"),
          .open = fields.has("open") && result.object.at("open") == true};
}

Detection parse_detection(const Result& result) {
  const ResultFields fields(result.object);
  const Kind* const kind = find_kind(fields.text("kind"));
  if (kind == nullptr) reject_result_field("kind");
  return {.search = fields.text("search"),
          .kind = kind,
          .epoch = fields.whole("epoch"),
          .index = fields.whole("index"),
          .time_s = fields.number("time_s"),
          .time_ns = fields.time_ns(),
          .snr_db = fields.number("snr_db"),
          .log10_p = fields.number("log10_p"),
          .valid_fraction = fields.number("valid_fraction"),
          .values = parse_values(fields, *kind),
          .veto = fields.has("veto") ? fields.text("veto") : "",
          .sigma = fields.has("sigma") ? fields.number("sigma") : 0,
          .stream = fields.has("stream") ? fields.text("stream") : Detection{}.stream,
          .members = fields.members()};
}

Signal parse_signal(const Result& result) {
  const ResultFields fields(result.object);
  constexpr double kAny = std::numeric_limits<double>::max();
  return {.search = fields.text("search"),
          .stream = fields.text("stream"),
          .id = fields.whole("id"),
          .class_name = fields.text("class"),
          .open = fields.flag("open"),
          .epoch = fields.whole("epoch"),
          .index = fields.whole("index"),
          .samples = fields.whole("samples", 0),
          .time_ns = fields.time_ns(),
          .start_s = fields.number("start_s"),
          .duration_s = fields.number("duration_s"),
          .frequency_hz = fields.number("frequency_hz"),
          .bandwidth_hz = fields.number("bandwidth_hz"),
          .rate_hz_per_s = fields.number_within("rate_hz_per_s", kAny),
          .period_s = fields.number_within("period_s", kAny),
          .count = fields.has("count") ? std::optional(fields.whole("count")) : std::nullopt,
          .snr_db = fields.number("snr_db"),
          .sigma = fields.number("sigma"),
          .log10_p = fields.number("log10_p"),
          .detections = fields.whole("detections"),
          .track = parse_track(fields),
          .values = parse_other_values(result.object)};
}

ParsedArray::ParsedArray(const Result& result) {
  const ResultFields fields(result.object);
  const auto shape = fields.list<std::uint64_t>("shape", &nlohmann::json::is_number_unsigned);
  if (result.topic != kSpectrumTopic) {
    array_.search = fields.text("search");
    if (array_.search.empty()) reject_result_field("search");
    trials_ = fields.list<double>("trials", &nlohmann::json::is_number);
    for (const Kind* kind : search_kinds()) {
      const std::string key = std::string(kind->row_label) + 's';
      if (!fields.has(key.c_str())) continue;
      array_.labels_key = key;
      labels_ = fields.list<std::string>(key.c_str(), &nlohmann::json::is_string);
    }
    if (trials_.empty()) reject_result_field("trials");
    if (!labels_.empty() && labels_.size() != trials_.size()) reject_result_field(array_.labels_key);
  }
  const std::size_t values = result.array.size();
  const std::size_t rows = std::max<std::size_t>(trials_.size(), 1);
  const auto expected = trials_.empty() ? decltype(shape){values} : decltype(shape){rows, values / rows};
  if (values == 0 || values % rows != 0 || shape != expected) reject_result_field("shape");

  array_.epoch = fields.whole("epoch");
  array_.index = fields.whole("index");
  array_.time_ns = fields.time_ns();
  array_.sample_rate_hz = fields.positive("sample_rate_hz");
  array_.center_frequency_hz = fields.number("center_frequency_hz");
  const std::int64_t step = fields.whole("index_step", 1);
  if (trials_.empty() || fields.has("bin_hz")) {
    array_.axis = FrequencyAxis{fields.number("first_frequency_hz"), fields.positive("bin_hz"), step};
  } else {
    array_.axis = TimeAxis{step};
  }
  array_.trials = trials_;
  array_.labels = labels_;
  array_.power = result.array;
}

}  // namespace dechirp
