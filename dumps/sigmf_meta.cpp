#include "dumps/sigmf_meta.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "io/recordings/utc.hpp"
#include "io/sinks/signal_annotation.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

using MetaJson = nlohmann::ordered_json;

/// A sender's time that strays this far from the sample count starts a capture, so that a replay gives the same UTC.
constexpr double kCaptureToleranceNs = 1000;

struct DumpCapture {
  std::int64_t sample_start = 0;
  std::int64_t index = 0;
  std::int64_t samples = 0;
  std::optional<std::int64_t> time_ns;
};

bool continues_capture(const DumpCapture& capture, const Excerpt& excerpt, double rate_hz) {
  if (excerpt.index != capture.index + capture.samples) return false;
  if (!excerpt.time_ns || !capture.time_ns) return !excerpt.time_ns;
  const long double elapsed_ns = static_cast<long double>(*excerpt.time_ns) - *capture.time_ns;
  return std::abs(elapsed_ns - capture.samples * 1e9L / rate_hz) <= kCaptureToleranceNs;
}

std::vector<DumpCapture> find_captures(const Dump& dump) {
  std::vector<DumpCapture> captures;
  std::int64_t written = 0;
  for (const Excerpt& excerpt : dump.excerpts) {
    if (captures.empty() || !continues_capture(captures.back(), excerpt, dump.settings->input.sample_rate_hz)) {
      captures.push_back({written, excerpt.index, 0, excerpt.time_ns});
    }
    captures.back().samples += excerpt.samples;
    written += excerpt.samples;
  }
  return captures;
}

/// How many of the file's samples come before the stream's `index`.
std::int64_t file_position(const std::vector<DumpCapture>& captures, std::int64_t index) {
  const auto after = std::ranges::upper_bound(captures, index, {}, &DumpCapture::index);
  if (after == captures.begin()) return 0;
  const DumpCapture& capture = *std::prev(after);
  return capture.sample_start + std::min(index - capture.index, capture.samples);
}

MetaJson annotate(const std::vector<DumpCapture>& captures, const Detection& detection) {
  const Extent& extent = detection.extent;
  const std::int64_t start = file_position(captures, extent.first);
  MetaJson annotation;
  annotation["core:sample_start"] = start;
  annotation["core:sample_count"] = file_position(captures, extent.first + extent.samples) - start;
  annotation["core:label"] = detection.search;
  if (extent.high_hz > extent.low_hz) {
    annotation["core:freq_lower_edge"] = extent.low_hz;
    annotation["core:freq_upper_edge"] = extent.high_hz;
  }
  MetaJson& object = annotation["dechirp:detection"] = MetaJson::parse(to_json(detection, 0));
  object.erase("seq");
  return annotation;
}

/// As the keys of [input] are written.
void describe_spectra(const Stream& input, MetaJson& global) {
  const FrequencyChannels& channels = input.spectra.value();
  global["core:num_channels"] = std::uint64_t{input.channels} * channels.count;
  MetaJson& spectra = global["dechirp:spectra"] = {
      {"count", channels.count}, {"first_frequency_hz", channels.first_frequency_hz}, {"step_hz", channels.step_hz}};
  if (channels.per_coarse_channel > 0) spectra["per_coarse_channel"] = channels.per_coarse_channel;
}

MetaJson describe_dump(const Dump& dump, const DumpData& data, const std::string& name) {
  const Settings& settings = *dump.settings;
  MetaJson global;
  global["dechirp:name"] = name;
  global["core:version"] = "1.2.5";
  global["core:datatype"] = data.format().name();
  if (data.is_filterbank()) global["core:dataset"] = name + data.extension();
  global["core:sample_rate"] = settings.input.sample_rate_hz;
  global["core:num_channels"] = settings.input.channels;
  global["core:recorder"] = "dechirpd " DECHIRP_VERSION;
  if (!dump.comment.empty()) global["core:description"] = dump.comment;
  MetaJson& extension = global["core:extensions"][0];
  extension["name"] = "dechirp";
  extension["version"] = kSigmfExtensionVersion;
  extension["optional"] = true;
  if (settings.input.sideband == InputSettings::Sideband::lower) global["dechirp:sideband"] = "lower";
  if (settings.input.spectra) describe_spectra(settings.input, global);
  if (settings.input.observation != Observation{})
    global["dechirp:observation"] = MetaJson::parse(to_json(settings.input.observation));
  global["dechirp:trigger"] = dump.trigger.empty() ? "request" : dump.signals.empty() ? "detection" : "signal";
  global["dechirp:epoch"] = dump.epoch;
  global["dechirp:first_index"] = dump.first;
  global["dechirp:end_index"] = dump.end;
  global["dechirp:samples_missing"] = dump.end - dump.first - dump.samples();
  global["dechirp:settings"] = settings.text;
  global["dechirp:overrides"] = settings.overrides;
  return global;
}

}  // namespace

std::string sigmf_meta(const Dump& dump, const DumpData& data, const std::string& name) {
  const std::vector<DumpCapture> captures = find_captures(dump);
  MetaJson meta;
  meta["global"] = describe_dump(dump, data, name);
  std::optional<std::int64_t> reached;
  for (const DumpCapture& capture : captures) {
    MetaJson& object = meta["captures"].emplace_back();
    object["core:sample_start"] = capture.sample_start;
    const std::uint64_t skipped = reached ? data.filler_bytes(capture.index - *reached) : data.header_bytes();
    if (skipped > 0) object["core:header_bytes"] = skipped;
    reached = capture.index + capture.samples;
    object["core:global_index"] = capture.index;
    object["core:frequency"] = dump.center_frequency_hz;
    if (capture.time_ns) object["core:datetime"] = iso_timestamp(*capture.time_ns);
  }
  std::multimap<std::int64_t, MetaJson> by_start;
  for (const Detection& detection : dump.detections) {
    MetaJson annotation = annotate(captures, detection);
    const auto start = annotation["core:sample_start"].get<std::int64_t>();
    by_start.emplace(start, std::move(annotation));
  }
  for (const Signal& signal : dump.signals) {
    const std::int64_t start = file_position(captures, signal.index);
    by_start.emplace(start, sigmf_annotation(signal, start, file_position(captures, signal.index + signal.samples)));
  }
  MetaJson& annotations = meta["annotations"] = MetaJson::array();
  for (auto& [start, annotation] : by_start) annotations.push_back(std::move(annotation));
  return meta.dump(2, ' ', false, MetaJson::error_handler_t::replace) + '\n';
}

std::string sigmf_meta_start(const std::string& name) {
  return "{\n  \"global\": {\n    \"dechirp:name\": \"" + name + "\",";
}

}  // namespace dechirp
