#include "cli/cutout_store.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "dechirp/error.hpp"
#include "io/cutouts/fetch_file.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/zmq/topics.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMostAwaitingDumps = 10'000;
constexpr const char* kNoDump = "no dump holds it; the service needs a [dump] that this search triggers";

/// A recording says what is odd about it each time that it is opened, and once is enough.
class QuietLog {
 public:
  QuietLog() { spdlog::set_level(spdlog::level::err); }
  ~QuietLog() { spdlog::set_level(level_); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;

 private:
  spdlog::level::level_enum level_ = spdlog::get_level();
};

/// A dump of spectra is named by its filterbank, which knows nothing of the stream's indices.
std::string description_of(const Event& dump) {
  return std::filesystem::path(dump.detail).replace_extension(".sigmf-meta");
}

PulseCutter open_dump(const Event& event, Stream stream) {
  const std::string path = description_of(event);
  if (event.kind == Event::Kind::dump_failed) throw InputError("its dump failed: " + event.detail);
  // The service names the file, and may run on another machine.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    throw InputError(fmt::format("its dump {} is not here; run this where the dumps are", path));
  const SourceInfo dump = open_recording(path)->info();
  stream.format = dump.format;
  stream.channels = dump.channels;
  stream.spectra = dump.spectra;
  stream.sample_rate_hz = dump.sample_rate_hz.value_or(stream.sample_rate_hz);
  stream.sideband = dump.lower_sideband.value_or(false) ? Stream::Sideband::lower : Stream::Sideband::upper;
  return {path, {}, std::move(stream)};
}

}  // namespace

CutoutStore::CutoutStore(const Shelf& shelf, Notify notify)
    : files_(shelf, "cutout", ".h5"), notify_(std::move(notify)) {}

void CutoutStore::read_from(const std::string& path, const ReadOptions& options, const Stream& stream,
                            const std::vector<SearchSettings>& searches) {
  const auto finds_pulses = [](const SearchSettings& search) {
    return std::ranges::count(search.kind->fields, "reference_frequency_hz", &Field::name) > 0;
  };
  if (std::ranges::none_of(searches, finds_pulses))
    throw InputError("--cutouts needs a search for dispersed pulses.\nAdd one, or use --preset frb.");
  recording_.emplace(path, options, stream);
  searches_ = searches;
}

void CutoutStore::add(const Detection& detection) {
  std::optional<FoundPulse> pulse = pulse_of(detection);
  if (!pulse || !detection.veto.empty()) return;
  waiting_.push_back(std::move(*pulse));
  if (recording_ || waiting_.size() <= kMostAwaitingDumps) return;
  give_up(waiting_.front(), kNoDump);
  waiting_.pop_front();
}

void CutoutStore::take_dump(const Event& dump, const Stream& stream) {
  std::int64_t end = dump.index + std::max<std::int64_t>(dump.samples.value_or(0), 1);
  std::optional<PulseCutter> cutter;
  std::string failure;
  try {
    const QuietLog quiet;
    cutter = open_dump(dump, stream);
    // The event does not count the samples of its gaps.
    for (const RecordedEpoch& epoch : list_epochs(description_of(dump), {})) end = std::max(end, epoch.end_index);
  } catch (const InputError& error) {
    failure = error.what();
  }
  const auto inside = std::ranges::stable_partition(waiting_, [&](const FoundPulse& pulse) {
    return pulse.epoch != dump.epoch || pulse.index < dump.index || pulse.index >= end;
  });
  for (const FoundPulse& pulse : inside) cutter ? store(pulse, *cutter) : give_up(pulse, failure);
  waiting_.erase(inside.begin(), inside.end());
}

void CutoutStore::finish() {
  if (recording_ && !waiting_.empty()) spdlog::info("cutting out {} pulse(s)", waiting_.size());
  for (const FoundPulse& pulse : std::exchange(waiting_, {}))
    recording_ ? store(pulse, *recording_) : give_up(pulse, kNoDump);
}

void CutoutStore::store(const FoundPulse& pulse, PulseCutter& cutter) {
  try {
    const QuietLog quiet;
    const Cutout cutout = cutter.cut(pulse, searches_);
    files_.open(fetch_file(cutout), {}, candidate_name(cutout));
    files_.close();
  } catch (const InputError& error) {
    give_up(pulse, error.what());
  }
}

void CutoutStore::give_up(const FoundPulse& pulse, const std::string& cause) const {
  notify_(
      {.kind = "no_cutout",
       .detail = fmt::format("the pulse at index {} of epoch {} has no cut-out: {}", pulse.index, pulse.epoch, cause),
       .topic = detection_topic(pulse.search)});
}

}  // namespace dechirp
