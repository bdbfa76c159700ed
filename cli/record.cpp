#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cli/commands.hpp"
#include "cli/key_options.hpp"
#include "cli/storage.hpp"
#include "config/settings.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/result_parser.hpp"
#include "io/zmq/topics.hpp"
#include "program/stop_signal.hpp"

namespace dechirp {
namespace {

/// After a signal, what has already arrived is stored for this long.
constexpr std::chrono::milliseconds kLastResultsTime{500};

struct RecordOptions {
  std::string endpoint = OutputSettings{}.endpoint;
  ClientKeys keys;
  StorageOptions storage;
};

class Recorder {
 public:
  Recorder(const RecordOptions& options, Storage& storage) : options_(options), storage_(storage) {}

  void take(const Result& result) {
    if (result.restarted) {
      storage_.note_restart(result.topic);
      has_greeted_ = false;
    }
    if (result.topic == kStatusTopic) {
      if (const std::optional<Status> status = parse_description(result)) storage_.describe(*status);
      if (!std::exchange(has_greeted_, true)) greet(result.object);
      return;
    }
    if (result.missed > 0) storage_.note_missed(result.topic, result.missed);
    try {
      store(result);
      ++stored_;
    } catch (const InputError& error) {
      storage_.note_unreadable(result.topic, error.what());
    }
  }

  [[nodiscard]] std::uint64_t stored() const { return stored_; }

 private:
  void store(const Result& result) {
    const auto text = [&] { return result.object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace); };
    if (result.topic.starts_with("detection/")) {
      storage_.store_detection(parse_detection(result), text());
    } else if (result.topic.starts_with("signal/")) {
      storage_.store_signal(parse_signal(result), text());
    } else if (result.topic.starts_with("power/")) {
      storage_.on_power(ParsedArray(result).array());
    } else if (result.topic.starts_with("profile/")) {
      const Profile heading = parse_profile_heading(result);
      storage_.store_profile(text(), heading.time_s, heading.open);
    } else if (result.topic == kSpectrumTopic) {
      storage_.on_spectrum(ParsedArray(result).array());
    } else {
      storage_.store_event(text());
      if (!options_.storage.cutouts) return;
      if (const std::optional<Event> dump = parse_dump_event(result)) storage_.take_dump(*dump);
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
  storage.finish();
  spdlog::info("stored {} message(s)", recorder.stored());
  return kExitDone;
}

}  // namespace

void add_record(Command& program) {
  Command command =
      program.subcommand("record", "Store dechirpd's detections, signals, spectra, arrays and events as files");
  RecordOptions& options = command.runs(run_record);
  command.option("--endpoint", options.endpoint, "The service's output.endpoint");
  add_key_options(command, options.keys);
  add_storage_options(command, options.storage);
}

}  // namespace dechirp
