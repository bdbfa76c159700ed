#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <utility>

#include "cli/commands.hpp"
#include "cli/key_options.hpp"
#include "cli/storage.hpp"
#include "config/limits.hpp"
#include "config/search.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/result_parser.hpp"
#include "io/zmq/topics.hpp"
#include "program/stop_signal.hpp"

namespace dechirp {
namespace {

/// After a signal, what has already arrived is stored for this long.
constexpr std::chrono::milliseconds kLastResultsTime{500};
/// Reloads bring new names. It bounds the open files if the publisher is something else.
constexpr std::size_t kMaxStoredStreams = 16 * config::kMaxStreams;

struct RecordOptions {
  std::string endpoint = OutputSettings{}.endpoint;
  ClientKeys keys;
  std::vector<std::string> streams;
  StorageOptions storage;
};

class Recorder {
 public:
  Recorder(const RecordOptions& options, Storage& storage) : options_(options), storage_(storage) {}

  void take(const Result& result) {
    if (result.restarted) {
      storage_.note_restart(result.topic);
      for (auto& [name, storage] : of_streams_) storage.note_restart(result.topic);
      has_greeted_ = false;
    }
    if (result.topic == kStatusTopic) {
      describe(result);
      if (!std::exchange(has_greeted_, true)) greet(result.object);
      return;
    }
    if (result.missed > 0) storage_.note_missed(result.topic, result.missed);
    try {
      Storage* storage = storage_of(result.object, "stream");
      if (storage == nullptr) return;
      store(result, *storage);
      ++stored_;
    } catch (const InputError& error) {
      storage_.note_unreadable(result.topic, error.what());
    }
  }

  void finish() {
    storage_.finish();
    for (auto& [name, storage] : of_streams_) storage.finish();
  }

  [[nodiscard]] std::uint64_t stored() const { return stored_; }

 private:
  /// Each [[stream]] has a folder of its own. Null for one that is not wanted.
  Storage* storage_of(const nlohmann::json& object, const char* key) {
    const std::string plain = InputSettings{}.name;
    const std::string name = object.contains(key) && object.at(key).is_string() ? object.value(key, "") : plain;
    if (!options_.streams.empty() && std::ranges::count(options_.streams, name) == 0) return nullptr;
    if (name == plain) return &storage_;
    if (!config::is_name(name) || (!of_streams_.contains(name) && of_streams_.size() == kMaxStoredStreams))
      throw InputError("its stream is not one that a service could have");
    StorageOptions own = options_.storage;
    own.folder = std::filesystem::path(own.folder) / name;
    return &of_streams_.try_emplace(name, own).first->second;
  }

  void describe(const Result& status) {
    const auto streams = status.object.find("streams");
    const bool lists_streams = streams != status.object.end() && streams->is_array();
    for (const nlohmann::json& object : lists_streams ? *streams : nlohmann::json::array({status.object})) {
      const std::optional<Status> description = parse_description({.topic = status.topic, .object = object});
      if (!description) continue;
      if (Storage* storage = storage_of(object, "name")) storage->describe(*description);
    }
  }

  void store(const Result& result, Storage& storage) const {
    const auto text = [&] { return result.object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace); };
    if (result.topic.starts_with("detection/")) {
      storage.store_detection(parse_detection(result), text());
    } else if (result.topic.starts_with("signal/")) {
      storage.store_signal(parse_signal(result), text());
    } else if (result.topic.starts_with("power/")) {
      storage.on_power(ParsedArray(result).array());
    } else if (result.topic.starts_with("profile/")) {
      const Profile heading = parse_profile_heading(result);
      storage.store_profile(text(), heading.time_s, heading.open);
    } else if (result.topic == kSpectrumTopic) {
      storage.on_spectrum(ParsedArray(result).array());
    } else {
      storage.store_event(text());
      if (!options_.storage.cutouts) return;
      if (const std::optional<Event> dump = parse_dump_event(result)) storage.take_dump(*dump);
    }
  }

  /// A reload may yet bring a search that the service lacks, so that is no error.
  void greet(const nlohmann::json& status) const {
    const auto searches = status.find("searches");
    for (const std::string& name : options_.storage.searches) {
      const auto is_named = [&](const nlohmann::json& search) {
        return search.contains("name") && search.at("name") == name;
      };
      if (searches != status.end() && std::none_of(searches->begin(), searches->end(), is_named)) {
        spdlog::warn("the service has no search \"{}\"", name);
      }
    }
    spdlog::info("recording to {}", options_.storage.folder);
  }

  const RecordOptions& options_;
  Storage& storage_;
  std::map<std::string, Storage> of_streams_;
  bool has_greeted_ = false;
  std::uint64_t stored_ = 0;
};

int run_record(const RecordOptions& options) {
  if (options.storage.folder.empty()) throw InputError("there is no folder to record to.\nAdd --store FOLDER.");
  const StopSignal stop;
  Storage storage(options.storage);
  // A status answers the last subscription, and so shows that all are in force.
  std::vector<std::string> topics = storage.topics();
  topics.emplace_back(kStatusTopic);
  Subscriber subscriber(options.endpoint, topics, options.keys);
  spdlog::info("waiting for {}", options.endpoint);

  Recorder recorder(options, storage);
  while (!stop.raised()) {
    if (const std::optional<Result> result = subscriber.receive()) recorder.take(*result);
  }
  const auto deadline = std::chrono::steady_clock::now() + kLastResultsTime;
  while (const std::optional<Result> result = subscriber.receive()) {
    recorder.take(*result);
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  recorder.finish();
  spdlog::info("stored {} message(s)", recorder.stored());
  return kExitDone;
}

}  // namespace

void add_record(Command& program) {
  Command command =
      program.subcommand("record", "Store dechirpd's detections, signals, spectra, arrays and events as files");
  RecordOptions& options = command.runs(run_record);
  command.option("--endpoint", options.endpoint, "The service's output.endpoint");
  command.option("--stream", options.streams, "Store the results of this stream only; repeatable");
  add_key_options(command, options.keys);
  add_storage_options(command, options.storage);
}

}  // namespace dechirp
