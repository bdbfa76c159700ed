#include "io/sinks/annotator.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "io/recordings/file_recording.hpp"
#include "io/recordings/utc.hpp"
#include "io/sinks/output_file.hpp"
#include "io/sinks/signal_annotation.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;
using Metadata = nlohmann::ordered_json;

constexpr const char* kMetaExtension = ".sigmf-meta";
/// Deeper nesting could exhaust the stack as it is written.
constexpr int kMaxMetadataDepth = 64;

bool suits_sigmf(const FileLayout& layout) {
  return layout.header_bytes && layout.sample_rate_hz && !layout.spectra && layout.row_channels == 1 &&
         layout.values_per_byte == 1 && layout.type.bytes != 3;
}

Metadata read_metadata(const fs::path& path) {
  const auto check_depth = [&](int depth, Metadata::parse_event_t /*event*/, Metadata& /*value*/) {
    if (depth > kMaxMetadataDepth) refuse_file(path.string(), "it is nested too deeply to be annotated");
    return true;
  };
  std::ifstream file(path);
  Metadata meta = Metadata::parse(file, check_depth, false);
  if (!meta.is_object() || !meta["global"].is_object() || !meta.value("annotations", Metadata::array()).is_array())
    refuse_file(path.string(), "it is not SigMF metadata, and would be overwritten.\nMove it, or leave --annotate out");
  return meta;
}

void declare_extension(Metadata& global) {
  Metadata& extensions = global["core:extensions"];
  const auto is_ours = [](const Metadata& one) { return one.contains("name") && one.at("name") == "dechirp"; };
  if (!(extensions.is_null() || extensions.is_array()) || std::any_of(extensions.begin(), extensions.end(), is_ours))
    return;
  extensions.push_back({{"name", "dechirp"}, {"version", kSigmfExtensionVersion}, {"optional", true}});
}

std::int64_t sample_start(const Metadata& annotation) {
  const auto start = annotation.find("core:sample_start");
  return start != annotation.end() && start->is_number_integer() ? start->get<std::int64_t>() : 0;
}

/// The old file stays whole until the new one is.
void replace_file(const fs::path& path, const std::string& text) {
  const fs::path target = fs::weakly_canonical(path);
  const fs::path draft = fmt::format("{}.{}.tmp", target.string(), getpid());
  std::optional<OutputFile> file = OutputFile::create(draft);
  if (!file) throw std::system_error(EEXIST, std::generic_category(), draft.string());
  try {
    file->append(text);
    file->sync();
    file->close();
    if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
    fs::rename(draft, target);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace

Annotator::Annotator(const std::string& recording, const ReadOptions& read) {
  std::error_code ignored;
  if (recording == "-" || fs::is_other(recording, ignored) ||
      !(is_file(recording) || is_file(recording + kMetaExtension)))
    refuse_file(recording, "only a file can be annotated.\nSave it first, or leave --annotate out");
  find_runs(recording, read);
  choose_path(recording);
  Metadata meta = read_or_make();
  if (!dataset_.empty() && meta["global"].value("core:dataset", Metadata()) != dataset_.filename().string())
    refuse_file(path_.string(), "it describes another recording.\nMove it, or leave --annotate out");
  if (access(fs::weakly_canonical(fs::absolute(path_)).parent_path().c_str(), W_OK) != 0 ||
      (fs::exists(path_) && access(path_.c_str(), W_OK) != 0))
    refuse_file(path_.string(), "it cannot be written.\nAnnotate a copy of the recording");
}

void Annotator::find_runs(const std::string& recording, const ReadOptions& read) {
  ReadOptions whole = read;
  whole.start_s = 0;
  whole.duration_s.reset();
  const std::unique_ptr<FileRecording> file = open_recording(recording, whole);
  layout_ = file->layout();
  layout_.sample_rate_hz = read.claims.settle(&StreamFacts::sample_rate_hz, file->info().sample_rate_hz);
  center_hz_ = read.claims.settle(&StreamFacts::center_frequency_hz, file->info().center_frequency_hz).value_or(0);
  const double first_searched = read.start_s * layout_.sample_rate_hz.value_or(0);
  std::int64_t position = 0;
  std::int64_t elapsed = 0;
  std::int64_t epoch = -1;
  std::optional<double> center_hz;
  for (FileRecording::Run run = file->skip(); run.samples > 0; run = file->skip()) {
    const std::int64_t gap = runs_.empty() ? 0 : run.start.index - runs_.back().start.index - runs_.back().samples;
    const bool retunes = run.start.center_frequency_hz && run.start.center_frequency_hz != center_hz;
    if (retunes) center_hz = run.start.center_frequency_hz;
    elapsed += std::max<std::int64_t>(gap, 0) + run.samples;
    if (epoch < 0 ? static_cast<double>(elapsed) > first_searched + 0.5 : gap < 0 || retunes) ++epoch;
    runs_.push_back({run.start, run.samples, epoch, position});
    position += run.samples;
  }
}

void Annotator::choose_path(const fs::path& recording) {
  if (layout_.kind == "SigMF") {
    path_ = layout_.name;
    if (path_.extension() != kMetaExtension || !is_file(path_))
      refuse_file(recording.string(), "an archive cannot be annotated.\nUnpack it, or leave --annotate out");
  } else if (suits_sigmf(layout_) && runs_.size() == 1) {
    dataset_ = recording;
    path_ = fs::path(recording).replace_extension(kMetaExtension);
  } else {
    refuse_file(
        recording.string(),
        "SigMF cannot describe it as it is stored.\nAnnotate SigMF, WAV or bare samples, or leave --annotate out");
  }
}

Metadata Annotator::read_or_make() const {
  if (fs::exists(path_)) return read_metadata(path_);
  const Run& run = runs_.front();
  Metadata meta;
  Metadata& global = meta["global"] = {{"core:version", "1.2.5"},
                                       {"core:datatype", Datatype{layout_.type, layout_.is_complex}.name()},
                                       {"core:sample_rate", layout_.sample_rate_hz.value()},
                                       {"core:num_channels", layout_.channels},
                                       {"core:dataset", dataset_.filename().string()}};
  const std::uint64_t header = layout_.header_bytes.value();
  const std::uint64_t trailing = fs::file_size(dataset_) - header - run.samples * layout_.row_bytes();
  if (trailing > 0) global["core:trailing_bytes"] = trailing;
  Metadata& capture = meta["captures"][0] = {{"core:sample_start", 0}};
  if (header > 0) capture["core:header_bytes"] = header;
  if (center_hz_ != 0) capture["core:frequency"] = center_hz_;
  if (run.start.time_ns) capture["core:datetime"] = iso_timestamp(*run.start.time_ns);
  return meta;
}

std::int64_t Annotator::position(std::int64_t epoch, std::int64_t index) const {
  const auto place = [](const Run& run) { return std::pair(run.epoch, run.start.index); };
  const auto after = std::upper_bound(runs_.begin(), runs_.end(), std::pair(epoch, index),
                                      [&](const auto& wanted, const Run& run) { return wanted < place(run); });
  if (after == runs_.begin()) return 0;
  const Run& run = *std::prev(after);
  return run.position + (run.epoch == epoch ? std::min(index - run.start.index, run.samples) : run.samples);
}

std::string Annotator::write(std::span<const Signal> signals) const {
  Metadata meta = read_or_make();
  declare_extension(meta["global"]);
  const Metadata offset = meta["global"].value("core:offset", Metadata());
  const std::int64_t origin =
      offset.is_number_unsigned() ? std::min<std::uint64_t>(offset.get<std::uint64_t>(), kMaxIndex) : 0;
  std::vector<Metadata> annotations;
  for (Metadata& annotation : meta["annotations"]) {
    if (!annotation.contains(kSigmfSignalKey)) annotations.push_back(std::move(annotation));
  }
  for (const Signal& signal : signals) {
    annotations.push_back(sigmf_annotation(signal, origin + position(signal.epoch, signal.index),
                                           origin + position(signal.epoch, signal.index + signal.samples)));
  }
  std::ranges::stable_sort(annotations, {}, sample_start);
  meta["annotations"] = std::move(annotations);
  replace_file(path_, meta.dump(2, ' ', false, Metadata::error_handler_t::replace) + '\n');
  return path_;
}

}  // namespace dechirp
