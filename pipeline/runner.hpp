#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "pipeline/epoch_run.hpp"
#include "pipeline/rebuilder.hpp"
#include "pipeline/recent_plans.hpp"

namespace dechirp {

/// Takes the history's epochs through a back end, one at a time because they share its rings and estimates. It replaces
/// the back end when that fails, when a failed device works again, on a reload, and when a retune changes the
/// arithmetic.
class Runner {
 public:
  /// Returns when the first back end is ready. Everything passed by reference must outlive it.
  Runner(BuildOrder first, History& history, ResultSink& sink, Tallies& tallies, bool offline);
  ~Runner();

  /// Tells it how far the stream has got, and whether that epoch may go on.
  void follow(Place latest, double center_frequency_hz, bool open);
  /// Whether the searches are planned for this centre frequency. If they are not, that is started.
  bool prepare_for(double center_hz);
  /// Why they are impossible there, if they are. It waits for their planning.
  std::optional<std::string> refusal_at(double center_hz);
  /// Starts on what waits, unless the back end is busy.
  void start();
  /// See Engine for these.
  bool advance(std::chrono::microseconds patience);
  void keep_warm();
  void reload(const Settings& settings);
  void want(SearchPlan::Role role, const std::string& name, bool wanted);

  /// Its back end is null while a replacement is being built.
  [[nodiscard]] const Compute& compute() const { return compute_; }
  /// Fills in the back end and its health.
  void describe(Status& status) const;

 private:
  using Clock = Rebuilder::Clock;
  using Purpose = Rebuilder::Purpose;

  void submit();
  bool begin(const Epoch& epoch);
  void collect(std::chrono::microseconds patience);
  [[nodiscard]] double longest_job_s() const;
  void fail_over(const BackendError& error);

  void tend_builds();
  void build(Purpose purpose, const Settings& settings, double center_hz);
  void finish_build();
  void adopt(Compute compute);
  void report(Event::Kind kind, const std::string& detail, int times = 1);
  [[nodiscard]] std::vector<bool> wanted_banks() const;
  [[nodiscard]] bool in_flight() const { return run_ && run_->in_flight(); }

  History& history_;
  ResultSink& sink_;
  Tallies& tallies_;
  bool offline_;
  /// What every build shares.
  BuildOrder common_;
  Rebuilder rebuilder_;
  RecentPlans plans_;
  Compute compute_;
  std::string backend_name_;
  std::string device_name_;
  std::set<std::pair<SearchPlan::Role, std::string>> wanted_arrays_;
  std::optional<EpochRun> run_;

  Place latest_;
  double latest_center_hz_;
  bool open_ = false;

  /// The latest settings asked for and not yet in force; how many calls await an answer, and how many of those the
  /// build in progress will answer.
  std::optional<Settings> next_settings_;
  int reloads_owed_ = 0;
  int reloads_building_ = 0;
  /// A finished build waits for the jobs in flight.
  bool changing_over_ = false;

  /// How long the oldest job has been waited for, since the device last finished anything.
  double waited_s_ = 0;
  std::uint64_t others_served_ = 0;
  Clock::time_point last_wait_;
  Clock::time_point next_warming_;
  std::uint64_t failovers_ = 0;
  std::uint64_t reloads_ = 0;
};

}  // namespace dechirp
