#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/excerpt.hpp"
#include "signal/block.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

namespace dechirp {

class Backend;
struct BackendPlan;
class Trace;
class Workers;

/// Samples in, results out. One thread drives it: `push` what arrives, and call `advance` until it returns false.
class Engine {
 public:
  using Clock = std::chrono::steady_clock;
  using DeviceMaker = std::function<std::unique_ptr<Backend>(const BackendPlan&)>;

  /// What these point to must outlive the engine.
  struct Options {
    /// With it, every job is timed.
    Trace* trace = nullptr;
    /// Without them the engine has its own, and its end waits for any driver that has hung.
    Workers* workers = nullptr;
    /// Stands for the OpenCL device. Any thread may call it.
    DeviceMaker make_device{};
    /// There is no real time to keep, so more of the stream is examined for mistakes.
    bool offline = false;
    /// Whether the stream and its detections are examined for mistakes at all.
    bool diagnoses = true;
    /// The number of the first epoch, for an engine that is given only the later part of a stream.
    std::int64_t first_epoch = 0;
  };

  /// Plans the searches, picks a back end, and runs every kernel once. Throws InputError for an impossible plan.
  Engine(const Settings& settings, ResultSink& sink, const Options& options);
  ~Engine();

  /// Takes a whole block in without waiting, starts on it if the back end is idle, and returns its index. With
  /// `on_overload` at drop, it sheds the backlog if the buffer is full. Throws InputError, having taken no sample, for
  /// a centre frequency at which the searches are impossible.
  std::int64_t push(const Block& block, Clock::time_point received = Clock::now());
  /// Starts planning the searches for the block's centre frequency on another thread, if they need it, and returns
  /// whether that is done. A `push` before then waits for it.
  bool prepare_for(const Block& block);
  /// Whether the buffer is at least half empty.
  [[nodiscard]] bool has_room() const;
  /// Whether `on_overload` allows a `push` now. Asking this first is what bounds the buffer.
  [[nodiscard]] bool takes_more() const;
  /// Searches until it does.
  void make_room();

  /// Starts what can start and delivers what is finished, waiting up to `patience` for the back end.
  /// Returns whether work remains that needs no further input. Reloads and retries of a device do not count, so call it
  /// a few times a second even when nothing arrives.
  bool advance(std::chrono::microseconds patience);
  /// For the pauses between blocks that follow closely: keeps a GPU's driver in the caches, for a little processor
  /// time.
  void keep_warm();
  /// Closes the epoch and delivers everything.
  void finish();

  /// Prepares the searches, [compute] and spectrum of `settings` in the background while the old ones run, and changes
  /// over between two jobs. One `reload` or `reload_failed` event answers each call, from a later `advance`. The input
  /// must be as it was. Arrays stay wanted by name.
  void reload(const Settings& settings);

  /// The epochs of which the history holds any samples, oldest first.
  [[nodiscard]] std::vector<HeldEpoch> held() const;
  /// What it holds of an epoch's samples [first, end), in order. Nothing is copied.
  [[nodiscard]] std::vector<Excerpt> recall(std::int64_t epoch, std::int64_t first, std::int64_t end) const;

  /// Arrays are computed only while they are wanted; at first none is.
  void want_power(std::string_view search, bool wanted);
  void want_spectrum(bool wanted);

  [[nodiscard]] Status status() const;
  [[nodiscard]] Footprint footprint() const;

 private:
  class Intake;
  std::unique_ptr<Intake> intake_;
};

}  // namespace dechirp
