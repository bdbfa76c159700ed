#include "daemon/http/sample_routes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "daemon/http/query.hpp"
#include "daemon/http/sigmf_archive.hpp"
#include "dechirp/error.hpp"
#include "pictures/picture.hpp"
#include "signal/block.hpp"

namespace dechirp::http {
namespace {

constexpr std::int64_t kMaxPictureColumns = 1024;
constexpr std::int64_t kMaxPictureRows = 512;
constexpr double kShortestPathStepS = 1e-12;
constexpr const char* kNoSamplesKept = "The service keeps no samples for the page. Raise http.memory_mb.\n";

double bytes_to_keep(const Settings& settings) {
  return settings.http.value().memory_mb * 1e6 / settings.compute.streams_on_host;
}

struct SamplesGone : std::exception {};

/// Turns the refusals of `respond` into answers.
Response answer_or_refuse(const std::function<Response()>& respond) {
  try {
    return respond();
  } catch (const InputError& error) {
    return {400, std::string(error.what()) + '\n'};
  } catch (const SamplesGone&) {
    return {410, "The service no longer holds those samples. Raise http.memory_mb to keep them for longer.\n"};
  }
}

/// Then the searches need every core.
bool may_drop_samples(const Status& status, const InputSettings& input) {
  const double headroom = status.load.headroom;
  return input.on_overload == InputSettings::Overload::drop && headroom > 0 && headroom < 1 &&
         static_cast<double>(status.samples_pending) > input.buffer_s / 4 * input.sample_rate_hz;
}

Recollection recall_some(SampleStore& store, const SampleRange& range) {
  Recollection held = store.recall(range);
  if (held.excerpts.empty()) throw SamplesGone();
  return held;
}

SampleRange read_sample_range(const Query& query) {
  const std::int64_t first = query.whole("first", 0, kMaxIndex - 1);
  return {query.whole("epoch", 0, kMaxIndex), first, query.whole("end", first + 1, kMaxIndex)};
}

FrequencyPath read_frequency_path(const Query& query) {
  const std::vector<double> numbers = query.numbers("path");
  FrequencyPath path{.period_s = query.number("period_s", 0)};
  bool is_valid = numbers.size() % 2 == 0 && numbers.size() != 2;
  for (std::size_t i = 0; is_valid && i < numbers.size(); i += 2) {
    is_valid = i == 0 || numbers[i] - numbers[i - 2] >= kShortestPathStepS;
    path.points.push_back({numbers[i], numbers[i + 1]});
  }
  if (!is_valid) throw InputError("path must be two or more pairs of a time and a frequency, in order of time.");
  if (path.period_s != 0 && path.period_s < kShortestPathStepS) throw InputError("period_s must be above 0.");
  return path;
}

PictureRequest read_picture_request(const Query& query) {
  PictureRequest request{.range = read_sample_range(query),
                         .low_hz = query.number("low_hz"),
                         .high_hz = query.number("high_hz"),
                         .columns = query.whole("columns", 1, kMaxPictureColumns),
                         .rows = query.whole("rows", 1, kMaxPictureRows),
                         .frame = query.whole("frame", 0, kMaxPictureFrame, 0),
                         .path = read_frequency_path(query),
                         .reference_hz = query.number("reference_hz", 0)};
  if (!query.numbers("dm").empty()) request.dm = query.number("dm");
  if (request.high_hz <= request.low_hz) throw InputError("high_hz must be above low_hz.");
  return request;
}

std::string encode_picture(const Picture& picture) {
  constexpr float kFurthestLevel = std::numeric_limits<std::int16_t>::max();
  const nlohmann::ordered_json header{{"start_s", picture.start_s}, {"column_s", picture.column_s},
                                      {"low_hz", picture.low_hz},   {"row_hz", picture.row_hz},
                                      {"frame_s", picture.frame_s}, {"rows", picture.rows}};
  std::string body = header.dump() + '\n';
  for (const float power : picture.power) {
    const float level = std::clamp(1000 * std::log10(std::max(power, 0.0F)), -kFurthestLevel, kFurthestLevel);
    const auto bits = static_cast<std::uint16_t>(std::lround(std::isnan(power) ? -kFurthestLevel - 1 : level));
    body.push_back(static_cast<char>(bits & 0xFFU));
    body.push_back(static_cast<char>(bits >> 8U));
  }
  return body;
}

/// Signals stand for their detections, which would hide the samples in a viewer.
void drop_results_outside(Dump& dump) {
  const auto is_outside = [&](const auto& result, std::int64_t samples) {
    return result.epoch != dump.epoch || result.index + samples <= dump.first || result.index >= dump.end;
  };
  std::erase_if(dump.signals, [&](const Signal& signal) { return is_outside(signal, signal.samples); });
  std::erase_if(dump.detections, [&](const Detection& found) { return !dump.signals.empty() || is_outside(found, 1); });
}

Response download(SampleStore& store, Dump& dump) {
  Recollection held = recall_some(store, {dump.epoch, dump.first, dump.end});
  dump.center_frequency_hz = held.center_frequency_hz;
  dump.excerpts = std::move(held.excerpts);
  const std::string name = fmt::format("samples_{}_{}", dump.epoch, dump.excerpts.front().index);
  return {.body = sigmf_archive(dump, name),
          .content_type = "application/x-tar",
          .headers = {{"Content-Disposition", fmt::format("attachment; filename={}.sigmf", name)},
                      {"Dechirp-Samples", std::to_string(dump.samples())}}};
}

}  // namespace

bool keeps_samples(const Settings& settings) {
  return settings.http && SampleStore::suits(settings.input, bytes_to_keep(settings));
}

SampleRoutes::SampleRoutes(const Settings& settings)
    : settings_(std::make_shared<const Settings>(Settings{.input = settings.input, .dump = settings.dump})) {
  if (keeps_samples(settings)) store_ = std::make_unique<SampleStore>(settings.input, bytes_to_keep(settings));
}

Response SampleRoutes::picture(const Request& request, const Status* status) {
  if (!store_) return {404, kNoSamplesKept};
  if (status != nullptr && may_drop_samples(*status, settings_->input)) {
    return {503, "The searches are behind, so pictures have to wait.\n"};
  }
  return answer_or_refuse([&] {
    const auto draw = [this, wanted = read_picture_request(Query(request.target))] {
      const Picture drawn = draw_picture(settings_->input, wanted, std::bind_front(recall_some, std::ref(*store_)));
      return Response{200, encode_picture(drawn), "application/octet-stream"};
    };
    return Response{.later = [draw] { return answer_or_refuse(draw); }};
  });
}

Response SampleRoutes::samples(const Request& request, Dump found) {
  if (!settings_->dump) return {403, "Samples are given out only where dumps are on. Add a [dump] table.\n"};
  if (!store_) return {404, kNoSamplesKept};
  if (!download_.expired()) return {503, "Another download is under way. Try again when it has ended.\n"};
  return answer_or_refuse([&] {
    const SampleRange range = read_sample_range(Query(request.target));
    const std::int64_t most = kMaxDownloadBytes / static_cast<std::int64_t>(settings_->input.sample_bytes());
    if (range.end - range.first > most) throw InputError(fmt::format("Ask for at most {} samples at once.", most));
    const auto dump = std::make_shared<Dump>(std::move(found));
    dump->settings = settings_;
    dump->epoch = range.epoch;
    dump->first = range.first;
    dump->end = range.end;
    drop_results_outside(*dump);
    download_ = dump;
    return Response{.later = [this, dump] { return answer_or_refuse([&] { return download(*store_, *dump); }); }};
  });
}

}  // namespace dechirp::http
