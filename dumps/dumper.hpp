#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/service_sink.hpp"
#include "pipeline/engine.hpp"

namespace dechirp {

struct DumpRequest {
  /// The middle of the stretch, by index or by UTC. With neither, the stretch ends at the latest sample.
  std::optional<std::int64_t> index{};
  std::optional<std::int64_t> time_ns{};
  /// The latest by default.
  std::optional<std::int64_t> epoch{};
  /// By default as long as a detection's dump, or a second if there is no search.
  std::optional<double> duration_s{};
  std::string comment{};
};

struct DumpOutcome {
  enum class Result { written, refused, failed };

  Result result = Result::written;
  /// The file's path, or why there is none.
  std::string detail;
};

/// Writes stretches of the pipeline's history to disk, from a thread of its own. No member waits for the disk, but
/// for the destructor, which gives a dump that is being written a fraction of a second.
class Dumper : public ServiceSink {
 public:
  /// `done` is called once, from here or from a later `poll`.
  virtual void request(const DumpRequest& request, std::function<void(const DumpOutcome&)> done) = 0;
  /// Starts the dumps whose samples have all arrived, and reports those that have ended. Call it in every turn of the
  /// loop, outside the pipeline's calls; with nothing to do it costs a load or two. After a reload, call `on_reload`
  /// first.
  virtual void poll() = 0;
};

/// Null without [dump]. Each dump ends in a `dump` or `dump_failed` event, from `poll`. `wake` is called on the
/// dumper's thread when `poll` has something to report. Throws InputError if the folder cannot be used.
std::unique_ptr<Dumper> start_dumper(const Settings& settings, const Engine& pipeline, ResultSink& events,
                                     std::function<void()> wake);
/// The same for a search that keeps no real time. It goes by the stream alone, and waits for the disk.
std::unique_ptr<Dumper> start_offline_dumper(const Settings& settings, const Engine& pipeline, ResultSink& events);

}  // namespace dechirp
