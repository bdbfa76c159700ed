#pragma once

#include <functional>
#include <memory>
#include <string>

#include "dechirp/config.hpp"
#include "dechirp/profile.hpp"
#include "io/recordings/readers/container.hpp"
#include "io/source.hpp"
#include "pipeline/engine.hpp"

// A search that keeps no real time and so drops nothing: that of `dechirp search` and of Pipeline.
namespace dechirp {

/// Gives every result its stream's name, as the service does.
class StreamNamer final : public ResultSink {
 public:
  StreamNamer(const Settings& settings, ResultSink& sink) : name_(settings.input.name), sink_(sink) {}

  void on_detection(const Detection& detection) override { sink_.on_detection(named(detection)); }
  void on_signal(const Signal& signal) override { sink_.on_signal(named(signal)); }
  void on_power(const PowerArray& array) override { sink_.on_power(named(array)); }
  void on_spectrum(const PowerArray& array) override { sink_.on_spectrum(named(array)); }
  void on_profile(const Profile& profile) override { sink_.on_profile(named(profile)); }
  void on_span(const SpanFindings& findings) override { sink_.on_span(findings); }
  void on_event(const Event& event) override { sink_.on_event(named(event)); }

 private:
  template <class Result>
  [[nodiscard]] Result named(Result result) const {
    result.stream = name_;
    return result;
  }

  std::string name_;
  ResultSink& sink_;
};

struct OfflineSearch {
  /// Opens the recording, if there is one, and lets what it states outrank the configuration. Throws InputError.
  OfflineSearch(const ConfigOptions& config, const std::optional<std::string>& path, ReadOptions read = {});
  /// With some of another's searches, in a recording that has been opened as the other's was.
  OfflineSearch(const OfflineSearch& whole, Settings some, std::unique_ptr<Source> source);

  /// Call it once. The engine must not outlive the search.
  Engine start(ResultSink& sink, Engine::Options options = {});
  /// Takes a block of any length in, piece by piece, and returns once there is room for more.
  void push(Engine& engine, const Block& block) const;
  /// Delivers all that needs no further input.
  void drain(Engine& engine) const;
  /// How many samples to ask the recording for at a time.
  [[nodiscard]] std::size_t read_size() const;
  /// Searches the rest of the recording and closes the epoch. `on_read` hears how many samples each block had.
  void search_rest(
      Engine& engine, const std::function<void(std::int64_t)>& on_read = [](std::int64_t) {}) const;
  /// The same, and then warns of what the searches left out.
  void finish(
      Engine& engine, const std::function<void(std::int64_t)>& on_read = [](std::int64_t) {}) const;

  std::unique_ptr<Source> recording;
  StreamClaims claims;
  Settings settings;
  /// Called between steps of the work, which it may stop by throwing.
  std::function<void()> keep_going = [] {};
  /// From `start` on, the way to its sink.
  std::unique_ptr<StreamNamer> results;
};

/// One line on what a search vetoed and what sensitivity it lost; empty if neither is worth a word.
std::string describe_interference(const SearchStatus& search);

/// Logs what a search left out.
void warn_of_withheld(const SearchStatus& search);

void log_search_event(const Event& event);
/// The same, but not for gaps and epochs, of which somebody else tells.
void log_engine_event(const Event& event);

}  // namespace dechirp
