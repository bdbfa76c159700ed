#include "cli/storage.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <utility>

#include "cli/cutout_store.hpp"
#include "cli/signal_store.hpp"
#include "config/hints.hpp"
#include "dechirp/error.hpp"
#include "io/sinks/array_headers.hpp"
#include "io/sinks/array_writer.hpp"
#include "io/sinks/detection_rows.hpp"
#include "io/sinks/hits_writer.hpp"
#include "io/zmq/topics.hpp"
#include "library/offline.hpp"
#include "library/shards/division.hpp"
#include "pipeline/engine.hpp"
#include "pipeline/planning/grid.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

/// Far more than a service has; it bounds the open files if the publisher is something else.
constexpr std::size_t kMaxStoredSearches = 4096;

void check_storage_choice(std::string_view flag, std::string_view value, const config::Words& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  throw InputError(fmt::format("{} \"{}\" is not a format.\n{}", flag, value, config::suggest(value, choices)));
}

void check_storage_options(const StorageOptions& options) {
  if (options.folder.empty() && (!options.detections.empty() || options.cutouts || options.spectra ||
                                 options.profiles || !options.power.empty() || !options.searches.empty() ||
                                 options.rotate_mb || options.rotate_s || !options.source_name.empty())) {
    throw InputError("the flags for storing results need a folder.\nAdd --store FOLDER.");
  }
  for (const std::string& format : options.detections) {
    check_storage_choice("--detections", format, {"jsonl", "csv", "cand", "hits", "none"});
    if (format == "none" && options.detections.size() > 1) {
      throw InputError("--detections none contradicts the other --detections.\nLeave one of them out.");
    }
  }
  if (!options.power.empty()) check_storage_choice("--power", options.power, {"npy", "sigproc"});
  if (options.rotate_mb.value_or(1) <= 0 || options.rotate_s.value_or(1) <= 0) {
    throw InputError("--rotate-mb and --rotate-s must be above 0.\nLeave them out for files of any size.");
  }
  const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (options.source_name.size() >= kMaxSigprocText || !std::ranges::all_of(options.source_name, is_printable)) {
    throw InputError(
        fmt::format("--source-name must be under {} printable ASCII characters, which is all that SIGPROC holds.",
                    kMaxSigprocText));
  }
}

void check_search_names(const StorageOptions& options, const Settings& settings) {
  config::Words names;
  for (const SearchSettings& search : settings.searches) names.emplace_back(search.name);
  for (const std::string& name : options.searches) {
    if (std::ranges::find(names, name) != names.end()) continue;
    throw InputError(fmt::format("--search \"{}\" names no search.\n{}", name, config::suggest(name, names)));
  }
}

bool lists(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

/// Sample numbers restart with each epoch, and a .cand file has no column to tell epochs or searches apart.
struct CandFile {
  LineWriter lines;
  std::int64_t epoch = 0;
};

}  // namespace

struct Storage::Writers {
  explicit Writers(const StorageOptions& chosen)
      : options(chosen),
        shelf{.folder = chosen.folder,
              .rotate_bytes = chosen.rotate_mb ? std::optional(*chosen.rotate_mb * 1e6) : std::nullopt,
              .rotate_s = chosen.rotate_s} {
    if (options.detections.empty()) options.detections = {"jsonl"};
    take_input({});
  }

  void take_input(const Stream& stream) {
    input = stream;
    if (!options.source_name.empty()) input.observation.source = options.source_name;
  }

  [[nodiscard]] bool stores(const std::string& search) const {
    return options.searches.empty() || lists(options.searches, search);
  }

  void check_room() const {
    if (std::max({arrays.size(), cands.size(), hits.size()}) <= kMaxStoredSearches) return;
    throw std::runtime_error(
        fmt::format("results name over {} searches.\nPick some with --search.", kMaxStoredSearches));
  }

  void write_cand(const Detection& detection) {
    const std::string topic = detection_topic(detection.search);
    if (!cands.contains(topic)) cands.emplace(topic, CandFile{{shelf, "detections_" + detection.search, ".cand"}});
    check_room();
    CandFile& file = cands.at(topic);
    if (std::exchange(file.epoch, detection.epoch) != detection.epoch) file.lines.close();
    const bool from_spectra = grids.empty() ? detection.members.has_value() : input.carries_powers();
    file.lines.write(cand_row(detection, from_spectra), detection.time_s,
                     describe_detections_file(detection, input.observation));
  }

  HitsWriter& hits_of(const std::string& search) {
    HitsWriter& writer = hits.try_emplace(search, shelf, search, recording).first->second;
    check_room();
    return writer;
  }

  /// Returns whether one of the formats of other programs took it.
  bool write_foreign(const Detection& detection) {
    if (!detection.veto.empty()) return false;
    if (lists(options.detections, "cand") && suits_cand(detection)) {
      write_cand(detection);
      return true;
    }
    const auto grid = grids.find(detection.search);
    if (!lists(options.detections, "hits") || !suits_hits(detection) || grid == grids.end()) return false;
    hits_of(detection.search).write(detection, input, grid->second);
    return true;
  }

  void write_array(const std::string& topic, ArrayFormat format, const PowerArray& array) {
    const auto notify = [this](const StorageNotice& notice) { report(notice); };
    ArrayWriter& writer = arrays.try_emplace(topic, shelf, format, input.observation, notify).first->second;
    check_room();
    writer.write(array);
  }

  /// Those that hold one epoch each.
  void close_epoch_files() {
    for (auto& [topic, writer] : arrays) writer.close();
    for (auto& [topic, file] : cands) file.lines.close();
    for (auto& [search, writer] : hits) writer.close();
  }

  /// The events file gets every notice, and the log one a second at most.
  void report(const StorageNotice& notice) {
    events.write(json_row(describe_notice(notice)));
    ++notices;
    if (const auto now = std::chrono::steady_clock::now(); now >= next_warning) {
      spdlog::warn("{}: {}", notice.file.value_or(notice.topic.value_or("")), notice.detail);
      next_warning = now + std::chrono::seconds(1);
    }
  }

  StorageOptions options;
  Shelf shelf;
  Stream input;
  /// These two are by search.
  std::map<std::string, SearchGrid> grids;
  std::map<std::string, HitsWriter> hits;
  /// Of a recording: its path unless it is a pipe, its start, and the searches that owe it a .dat file.
  std::filesystem::path recording;
  std::optional<std::int64_t> start_ns;
  std::vector<std::string> owing_hits;
  CutoutStore cutouts{shelf, [this](const StorageNotice& notice) { report(notice); }};
  LineWriter events{shelf, "events", ".jsonl"};
  LineWriter json_lines{shelf, "detections", ".jsonl"};
  LineWriter profiles{shelf, "profiles", ".jsonl"};
  LineWriter csv{shelf, "detections", ".csv", csv_heading()};
  SignalStore signals{shelf, options.detections.empty() || lists(options.detections, "jsonl"),
                      lists(options.detections, "csv")};
  /// These three are by topic.
  std::map<std::string, CandFile> cands;
  std::map<std::string, ArrayWriter> arrays;
  std::map<std::string, std::uint64_t> next_seq;
  bool has_diverted = false;
  std::uint64_t notices = 0;
  std::chrono::steady_clock::time_point next_warning;
};

void add_storage_options(Command& command, StorageOptions& options) {
  command.option("--store", options.folder, "Store results and events as files in this folder");
  command.option("--detections", options.detections,
                 "Store them as jsonl (the default), csv, cand (heimdall), hits (turboSETI) or none; repeatable");
  command.flag("--cutouts", options.cutouts, "Store a cut-out of each pulse, as HDF5 for FETCH");
  command.flag("--spectra", options.spectra, "Store the input's spectrum as SIGPROC filterbank");
  command.flag("--profiles", options.profiles, "Store each span's folded profiles as JSON lines");
  command.option("--power", options.power, "Store the searches' power arrays as npy or sigproc");
  command.option("--search", options.searches, "Store the detections and arrays of this search only; repeatable");
  command.option("--rotate-mb", options.rotate_mb, "Start a new file before one passes this many megabytes");
  command.option("--rotate-s", options.rotate_s, "Start a new file when one covers this many seconds");
  command.option("--source-name", options.source_name, "The source's name in the files, in place of the input's");
}

Storage::Storage(const StorageOptions& options) {
  check_storage_options(options);
  if (options.folder.empty()) return;
  prepare_folder(options.folder);
  // A limit on file size is then an error like a full disk, and does not kill the process in mid-row.
  std::signal(SIGXFSZ, SIG_IGN);
  writers_ = std::make_unique<Writers>(options);
}

Storage::~Storage() = default;

void Storage::note_recording(const std::string& path, const ReadOptions& read, const OfflineSearch& search) {
  if (!writers_) return;
  Writers& writers = *writers_;
  std::error_code ignored;
  if (path != "-" && !std::filesystem::is_other(path, ignored)) writers.recording = path;
  writers.start_ns = search.recording->info().time_ns;
  writers.take_input(search.settings.input);
  if (writers.options.cutouts) {
    ReadOptions again = read;
    again.claims = search.claims;
    writers.cutouts.read_from(path, again, writers.input, search.settings.searches);
  }
  for (const SearchSettings& each : search.settings.searches) {
    if (lists(writers.options.detections, "hits") && gives_hits(*each.kind) && writers.stores(each.name))
      writers.owing_hits.push_back(each.name);
  }
}

void Storage::describe(const Status& status) {
  if (!writers_) return;
  writers_->take_input(status.input);
  writers_->grids.clear();
  for (const SearchStatus& search : status.searches) writers_->grids[search.name] = search.grid;
}

void Storage::describe_shards(const Settings& settings) {
  if (!writers_) return;
  if (writers_->options.spectra || !writers_->options.power.empty())
    throw InputError("shards have no arrays.\nLeave --spectra and --power out, or search the whole recording.");
  check_search_names(writers_->options, settings);
  for (const SearchPlan& plan : searches_among(outline_searches(settings)))
    writers_->grids[plan.settings.name] = grid_of(plan);
}

void Storage::ask_for_arrays(const Settings& settings, Engine& pipeline) const {
  if (!writers_) return;
  const StorageOptions& options = writers_->options;
  check_search_names(options, settings);
  bool has_power = false;
  for (const SearchSettings& search : settings.searches) {
    if (options.power.empty() || !search.power || !writers_->stores(search.name)) continue;
    pipeline.want_power(search.name, true);
    has_power = true;
  }
  if (!options.power.empty() && !has_power) {
    throw InputError("--power needs a search with power arrays.\nGive one power = { trials = [0] }.");
  }
  if (options.spectra) pipeline.want_spectrum(true);
}

std::vector<std::string> Storage::topics() const {
  if (!writers_) return {};
  const StorageOptions& options = writers_->options;
  std::vector<std::string> topics{std::string(kEventTopic)};
  const auto add = [&](const char* all, std::string (*topic_of)(const std::string&)) {
    if (options.searches.empty()) topics.emplace_back(all);
    for (const std::string& search : options.searches) topics.push_back(topic_of(search));
  };
  if (options.cutouts || !lists(options.detections, "none")) add("detection/", detection_topic);
  if (lists(options.detections, "jsonl") || lists(options.detections, "csv")) add("signal/", signal_topic);
  if (!options.power.empty()) add("power/", power_topic);
  if (options.profiles) add("profile/", profile_topic);
  if (options.spectra) topics.emplace_back(kSpectrumTopic);
  return topics;
}

void Storage::on_detection(const Detection& detection) {
  if (writers_) store_detection(detection, to_json(detection, writers_->next_seq[detection_topic(detection.search)]++));
}

void Storage::on_signal(const Signal& signal) {
  if (writers_) store_signal(signal, to_json(signal, writers_->next_seq[signal_topic(signal.search)]++));
}

void Storage::on_power(const PowerArray& array) {
  if (!writers_ || writers_->options.power.empty() || !writers_->stores(array.search)) return;
  const ArrayFormat format = writers_->options.power == "npy" ? ArrayFormat::npy : ArrayFormat::sigproc;
  writers_->write_array(power_topic(array.search), format, array);
}

void Storage::on_spectrum(const PowerArray& array) {
  if (writers_ && writers_->options.spectra)
    writers_->write_array(std::string(kSpectrumTopic), ArrayFormat::sigproc, array);
}

void Storage::on_profile(const Profile& profile) {
  if (!writers_ || !writers_->options.profiles || !writers_->stores(profile.search)) return;
  store_profile(to_json(profile, writers_->next_seq[profile_topic(profile.search)]++), profile.time_s, profile.open);
}

void Storage::store_profile(std::string_view object, double time_s, bool open) {
  if (writers_ && !open) writers_->profiles.write(json_row(object), time_s);
}

void Storage::on_event(const Event& event) {
  if (writers_) store_event(to_json(event, writers_->next_seq[std::string(kEventTopic)]++));
}

void Storage::store_detection(const Detection& detection, std::string_view object) {
  if (!writers_ || !writers_->stores(detection.search)) return;
  const std::vector<std::string>& formats = writers_->options.detections;
  if (lists(formats, "jsonl")) writers_->json_lines.write(json_row(object), detection.time_s);
  if (lists(formats, "csv")) writers_->csv.write(csv_row(detection), detection.time_s);
  if (writers_->options.cutouts) writers_->cutouts.add(detection);
  if (writers_->write_foreign(detection) || lists(formats, "jsonl") || lists(formats, "csv") || lists(formats, "none"))
    return;
  if (!std::exchange(writers_->has_diverted, true)) {
    spdlog::warn(
        ".cand files hold only pulses with a DM and .dat files only chirps, neither with a veto; the other detections "
        "are "
        "stored as JSON lines");
  }
  writers_->json_lines.write(json_row(object), detection.time_s);
}

void Storage::store_signal(const Signal& signal, std::string_view object) {
  if (writers_ && writers_->stores(signal.search)) writers_->signals.add(signal, object);
}

void Storage::take_dump(const Event& dump) {
  if (writers_) writers_->cutouts.take_dump(dump, writers_->input);
}

void Storage::store_event(std::string_view object) {
  if (writers_) writers_->events.write(json_row(object));
}

void Storage::note_missed(const std::string& topic, std::uint64_t messages) {
  if (!writers_) return;
  writers_->report(
      {.kind = "missed", .detail = "messages did not reach the recorder", .topic = topic, .count = messages});
}

void Storage::note_unreadable(const std::string& topic, const std::string& cause) {
  if (writers_) writers_->report({.kind = "unreadable", .detail = "skipped a message: " + cause, .topic = topic});
}

void Storage::note_restart(const std::string& topic) {
  if (!writers_) return;
  writers_->report({.kind = "service_restarted",
                    .detail = "epochs and seq count from 0 again, and the last messages before may be lost uncounted",
                    .topic = topic});
  writers_->cutouts.finish();
  writers_->signals.give_up_open();
  writers_->close_epoch_files();
}

void Storage::finish_after(const std::function<void()>& search) {
  try {
    search();
  } catch (const InputError&) {
    finish();
    throw;
  }
  finish();
}

void Storage::finish() {
  if (!writers_) return;
  for (const std::string& search : writers_->owing_hits)
    writers_->hits_of(search).write_if_empty(writers_->start_ns, writers_->input, writers_->grids.at(search));
  writers_->cutouts.finish();
  writers_->close_epoch_files();
  for (LineWriter* lines : {&writers_->json_lines, &writers_->csv, &writers_->profiles, &writers_->events})
    lines->close();
  writers_->signals.close();
  if (writers_->notices > 0) {
    spdlog::warn("{} break(s) in the stored results are listed in {}/events_*.jsonl", writers_->notices,
                 writers_->options.folder);
  }
}

}  // namespace dechirp
