#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.hpp"
#include "signal/result_sink.hpp"

// Results to files, for `dechirp record` and `dechirp search`. A command that drives a pipeline does this:
//
//   add_storage_options(command, options.storage);
//   ...
//   Storage storage(options.storage);            // Without --store it stores nothing and asks for nothing.
//   Pipeline pipeline(settings, sink);           // `sink` passes its ResultSink calls on to `storage`.
//   storage.ask_for_arrays(settings, pipeline);
//   storage.describe(pipeline.status());
//   ...
//   pipeline.finish();
//   storage.finish();
namespace dechirp {

class Engine;
struct OfflineSearch;
struct ReadOptions;
struct Settings;
struct Status;

struct StorageOptions {
  std::string folder;
  std::vector<std::string> detections;
  bool cutouts = false;
  bool spectra = false;
  bool profiles = false;
  std::string power;
  std::vector<std::string> searches;
  std::optional<double> rotate_mb;
  std::optional<double> rotate_s;
  std::string source_name;
};

/// Adds `--store` and the flags that go with it.
void add_storage_options(Command& command, StorageOptions& options);

/// Each result but a cut-out is in its file when the call returns. A call that cannot write throws std::system_error,
/// and leaves valid files.
class Storage final : public ResultSink {
 public:
  /// Throws InputError for wrong options, or a folder that cannot be used.
  explicit Storage(const StorageOptions& options);
  ~Storage() override;

  /// For the search of a recording, before it starts. Throws InputError if that cannot give what was asked.
  void note_recording(const std::string& path, const ReadOptions& read, const OfflineSearch& search);
  /// Takes what the files' headers say of the input and of the searches.
  void describe(const Status& status);
  /// The same for shards or their merge, which have no arrays. Throws InputError if they cannot give what was asked.
  void describe_shards(const Settings& settings);
  /// Has the pipeline compute the arrays to be stored. Throws InputError if its searches cannot give what was asked.
  void ask_for_arrays(const Settings& settings, Engine& pipeline) const;
  /// What a subscriber needs to store the same.
  [[nodiscard]] std::vector<std::string> topics() const;

  void on_detection(const Detection& detection) override;
  void on_signal(const Signal& signal) override;
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;
  void on_profile(const Profile& profile) override;
  void on_event(const Event& event) override;

  /// For a subscriber. JSON lines get the `object` that was published, with any fields that this program does not know.
  void store_detection(const Detection& detection, std::string_view object);
  void store_signal(const Signal& signal, std::string_view object);
  /// Those that are still open are not stored.
  void store_profile(std::string_view object, double time_s, bool open);
  void store_event(std::string_view object);
  /// Cuts out the pulses that a service's dump holds.
  void take_dump(const Event& dump);
  void note_missed(const std::string& topic, std::uint64_t messages);
  void note_unreadable(const std::string& topic, const std::string& cause);
  /// Epochs and indices start afresh, so all .cand and array files do. `topic` is where it showed.
  void note_restart(const std::string& topic);

  /// Cuts the pulses out of the recording, and closes the files.
  void finish();
  /// Runs a search and then finishes, also if that throws InputError: what came before a recording's damage counts.
  void finish_after(const std::function<void()>& search);

 private:
  struct Writers;
  /// Null without --store.
  std::unique_ptr<Writers> writers_;
};

}  // namespace dechirp
