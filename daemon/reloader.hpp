#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "daemon/service_manager.hpp"
#include "daemon/stream_set.hpp"
#include "program/program.hpp"

namespace dechirp {

/// Each stream of the file, with its `--set` arguments, its waveforms and the history that its dumps need.
/// Throws InputError, also for a change to the `running` ones that needs a restart.
std::vector<Settings> load_streams(const ConfigOptions& config, const std::vector<Settings>& running = {});
/// As `load_streams`, and also throws if a stream cannot be placed or its searches cannot be planned.
std::vector<Settings> check_streams(const ConfigOptions& config, const std::vector<Settings>& running = {});

/// Replaces the settings one reload at a time. A thread of its own reads the files, and the streams build their new
/// searches in the background, so the caller never waits.
class Reloader {
 public:
  Reloader(ConfigOptions config, StreamSet& streams, ServiceManager& manager)
      : config_(std::move(config)), streams_(streams), manager_(manager) {}

  /// Requests that come during a reload share the next one, since the file may have changed again. `answer` may be
  /// empty.
  void request(const ControlAnswer& answer);
  /// While this holds, call `poll` every few milliseconds.
  [[nodiscard]] bool busy() const { return reading_.valid() || changing_; }
  void poll();

  /// Empty unless the latest reload failed.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void start();
  void hand_over();
  void fail(ControlReply::Result result, const std::string& why);
  void finish(const ControlReply& reply);

  ConfigOptions config_;
  StreamSet& streams_;
  ServiceManager& manager_;

  std::future<std::vector<Settings>> reading_;
  bool changing_ = false;
  std::vector<ControlAnswer> askers_;
  /// Set if another reload is wanted after this one.
  std::optional<std::vector<ControlAnswer>> next_askers_;
  std::string error_;
};

}  // namespace dechirp
