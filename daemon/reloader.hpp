#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/control_server.hpp"
#include "daemon/outlets.hpp"
#include "daemon/service_manager.hpp"
#include "program/program.hpp"

namespace dechirp {

/// The file with its `--set` arguments, its waveforms and the history that its dumps need. Throws InputError.
Settings load_settings(const ConfigOptions& config);

/// Keeps the settings in force, and replaces them one reload at a time. A thread of its own reads the files, and the
/// pipeline builds the new searches in the background, so the caller never waits.
class Reloader {
 public:
  Reloader(ConfigOptions config, std::shared_ptr<const Settings> settings, Engine& pipeline, Outlets& outlets,
           ServiceManager& manager);

  /// Requests that come during a reload share the next one, since the file may have changed again. `answer` may be
  /// empty.
  void request(const ControlAnswer& answer);
  /// While this holds, call `poll` every few milliseconds, and each time that the pipeline has advanced.
  [[nodiscard]] bool busy() const { return reading_.valid() || building_; }
  void poll();

  [[nodiscard]] const Settings& settings() const { return *settings_; }
  /// Empty unless the latest reload failed.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void start();
  void hand_over();
  void fail(ControlReply::Result result, const std::string& why);
  void finish(const ControlReply& reply);

  ConfigOptions config_;
  std::shared_ptr<const Settings> settings_;
  /// As it was at the start, which no reload changes.
  double history_s_;
  Engine& pipeline_;
  Outlets& outlets_;
  ServiceManager& manager_;

  std::future<std::shared_ptr<const Settings>> reading_;
  /// What the pipeline is preparing.
  std::shared_ptr<const Settings> building_;
  std::vector<ControlAnswer> askers_;
  /// Set if another reload is wanted after this one.
  std::optional<std::vector<ControlAnswer>> next_askers_;
  std::string error_;
};

}  // namespace dechirp
