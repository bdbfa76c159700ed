#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "daemon/stream_thread.hpp"

namespace dechirp {

/// A service's streams, as they come, change, fail and go.
class StreamSet {
 public:
  /// Returns when all are ready, and throws what keeps one from starting. Only the first is traced. `on_news` is
  /// called from their threads when a status should not wait.
  StreamSet(std::vector<Settings> streams, Outlets& outlets, Trace* trace, std::function<void()> on_news);
  ~StreamSet() { stop(); }

  /// Reloads the streams that stay. The others drain and end, and then the new ones start. One whose input has changed,
  /// or that has failed, starts afresh. Call `poll_change` every few milliseconds until it gives the outcome.
  void change(std::vector<Settings> wanted);
  std::optional<ControlReply> poll_change();
  /// Tells subscribers of a reload that was refused as a whole.
  void report_failed_reload(const std::string& why);

  /// Has each stream look at the subscriptions again.
  void tick();
  /// Waits a moment for the streams' own.
  Status status();
  /// Logs the failures that are new. Throws the last one if no stream is left.
  void check_failures();
  void dump(const ControlRequest& request, const ControlAnswer& answer);
  /// Has all drain at once, and returns the last status.
  Status drain();

  /// As they were last given, in the file's order.
  [[nodiscard]] std::vector<Settings> settings() const;

 private:
  using State = StreamThread::State;
  using Thread = std::unique_ptr<StreamThread>;

  void stop();
  /// Null if there is none.
  [[nodiscard]] StreamThread* find(const std::string& name) const;
  void start_arrivals();
  [[nodiscard]] bool is_any(State state) const;
  [[nodiscard]] Status latest_status() const;
  [[nodiscard]] ControlReply outcome_of_change();

  Outlets& outlets_;
  std::function<void()> on_news_;
  std::vector<Thread> streams_;
  /// The counts of those that have gone.
  Status departed_;
  std::set<const StreamThread*> known_failures_;

  /// Of the change in progress: every stream of the file, those of the present ones that must go, and the answers of
  /// those that stay.
  std::vector<Settings> wanted_;
  std::set<const StreamThread*> leaving_;
  std::map<const StreamThread*, std::future<ControlReply>> reloads_;
};

}  // namespace dechirp
