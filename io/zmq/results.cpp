#include "io/zmq/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <type_traits>

namespace dechirp {
namespace {

template <class Float>
Float finite(Float value) {
  constexpr Float kLargest = std::numeric_limits<Float>::max();
  return std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest);
}

/// Writes an object straight to text, since a detection is on the latency path and a tree costs an allocation a key.
class Object {
 public:
  template <class T>
  Object& add(std::string_view key, const T& value) {
    text_.append(text_.size() > 1 ? ",\"" : "\"").append(key).append("\":");
    write(value);
    return *this;
  }
  [[nodiscard]] std::string text() const { return text_ + '}'; }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_same_v<T, Object>) {
      text_ += value.text();
    } else if constexpr (std::is_constructible_v<std::string, T>) {
      text_ += nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    } else if constexpr (std::is_floating_point_v<T>) {
      // The point keeps a whole value a float for readers that tell the two apart.
      const std::size_t start = text_.size();
      fmt::format_to(std::back_inserter(text_), "{}", finite(value));
      if (text_.find_first_of(".e", start) == std::string::npos) text_ += ".0";
    } else if constexpr (std::is_same_v<T, bool>) {
      text_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      text_ += fmt::format_int(value).c_str();
    } else {
      text_ += '[';
      for (const auto& item : value) {
        if (text_.back() != '[') text_ += ',';
        write(item);
      }
      text_ += ']';
    }
  }

  std::string text_ = "{";
};

void add_signal(Object& object, const Chirp& chirp) {
  object.add("kind", "drift").add("rate_hz_per_s", chirp.rate_hz_per_s).add("frequency_hz", chirp.frequency_hz);
}
void add_signal(Object& object, const Pulse& pulse) {
  object.add("kind", "dispersion").add("dm", pulse.dm).add("width", pulse.width);
}
void add_signal(Object& object, const Match& match) {
  object.add("kind", "replica").add("replica", match.replica).add("doppler_hz", match.doppler_hz);
}

void add_axis(Object& object, const FrequencyAxis& axis) {
  object.add("first_frequency_hz", axis.first_frequency_hz)
      .add("bin_hz", axis.bin_hz)
      .add("index_step", axis.index_step);
}
void add_axis(Object& object, const TimeAxis& axis) { object.add("index_step", axis.index_step); }

Object describe(const SearchStatus& search) {
  return Object()
      .add("name", search.name)
      .add("frames", search.frames)
      .add("detections", search.detections)
      .add("detections_capped", search.detections_capped)
      .add("peaks_overflowed", search.peaks_overflowed)
      .add("blanked_fraction", search.blanked_fraction)
      .add("kurtosis_blanked_fraction", search.kurtosis_blanked_fraction);
}

Object describe(const ComparisonStatus& compare) {
  return Object()
      .add("frames", compare.frames)
      .add("max_error", compare.max_error)
      .add("speed_ratio", compare.speed_ratio);
}

Object describe(const LatencySummary& latency) {
  return Object().add("p50", latency.p50).add("p99", latency.p99).add("p999", latency.p999).add("max", latency.max);
}

}  // namespace

std::string to_json(const Detection& detection, std::uint64_t seq) {
  Object object;
  object.add("seq", seq).add("search", detection.search);
  std::visit([&](const auto& signal) { add_signal(object, signal); }, detection.signal);
  object.add("epoch", detection.epoch).add("index", detection.index).add("time_s", detection.time_s);
  if (detection.time_ns) object.add("time_ns", *detection.time_ns);
  object.add("snr_db", detection.snr_db).add("log10_p", detection.log10_p);
  return object.add("valid_fraction", detection.valid_fraction).text();
}

std::string to_json(const PowerArray& array, std::uint64_t seq) {
  Object object;
  object.add("seq", seq).add("epoch", array.epoch).add("index", array.index);
  object.add("time_s", static_cast<double>(array.index) / array.sample_rate_hz);
  if (array.time_ns) object.add("time_ns", *array.time_ns);
  object.add("sample_rate_hz", array.sample_rate_hz).add("center_frequency_hz", array.center_frequency_hz);
  if (array.search.empty()) {
    object.add("shape", std::array{array.power.size()});
  } else {
    const std::size_t rows = std::max<std::size_t>(array.trials.size(), 1);
    object.add("search", array.search).add("trials", array.trials);
    if (!array.replicas.empty()) object.add("replicas", array.replicas);
    object.add("shape", std::array{rows, array.power.size() / rows});
  }
  std::visit([&](const auto& axis) { add_axis(object, axis); }, array.axis);
  return object.text();
}

std::string to_json(const Status& status, std::uint64_t seq) {
  std::vector<Object> searches;
  searches.reserve(status.searches.size());
  for (const SearchStatus& search : status.searches) searches.push_back(describe(search));
  Object stages;
  for (std::size_t i = 0; i < kStageNames.size(); ++i) stages.add(kStageNames.at(i), describe(status.stages_us.at(i)));
  Object object;
  object.add("seq", seq)
      .add("backend", status.backend)
      .add("device", status.device)
      .add("epoch", status.epoch)
      .add("samples_received", status.samples_received)
      .add("samples_processed", status.samples_processed)
      .add("samples_dropped", status.samples_dropped)
      .add("samples_pending", status.samples_pending)
      .add("samples_lost", status.samples_lost)
      .add("messages_rejected", status.messages_rejected)
      .add("index", status.index)
      .add("healthy", status.healthy)
      .add("input_silent", status.input_silent)
      .add("on_fallback", status.on_fallback)
      .add("failovers", status.failovers)
      .add("reloads", status.reloads)
      .add("dumps_written", status.dumps_written)
      .add("dumps_failed", status.dumps_failed)
      .add("uptime_s", status.uptime_s)
      .add("clipped_fraction", status.clipped_fraction)
      .add("latency_us", describe(status.latency_us))
      .add("stages_us", stages)
      .add("device_busy_fraction", status.load.device_busy_fraction)
      .add("headroom", status.load.headroom)
      .add("buffer_bytes", status.buffer_bytes);
  if (status.compare) object.add("compare", describe(*status.compare));
  return object.add("searches", searches).text();
}

std::string to_json(const Event& event, std::uint64_t seq) {
  Object object;
  object.add("seq", seq).add("kind", name(event.kind)).add("epoch", event.epoch).add("index", event.index);
  if (event.samples) object.add("samples", *event.samples);
  if (event.center_frequency_hz) object.add("center_frequency_hz", *event.center_frequency_hz);
  if (!event.detail.empty()) object.add("detail", event.detail);
  return object.text();
}

void copy_finite(std::span<const float> power, std::span<std::byte> bytes) {
  for (std::size_t i = 0; i < power.size(); ++i) {
    const float value = finite(power[i]);
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
}

}  // namespace dechirp
