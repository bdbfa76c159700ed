#pragma once

#include <future>
#include <list>
#include <optional>
#include <string>

#include "pipeline/backend_choice.hpp"

namespace dechirp {

/// The searches as planned for the latest centre frequencies, since a scanning radio keeps coming back to a few.
/// Planning happens on a worker. Every call must give the same settings, but for their centre, until `clear`.
class RecentPlans {
 public:
  explicit RecentPlans(Workers& workers) : workers_(workers) {}

  /// Whether the planning for this centre is done. It is started if need be.
  bool prepare(const Settings& settings, double center_hz);
  /// Waits for it, and returns why the searches are impossible there, if they are.
  std::optional<std::string> refusal(const Settings& settings, double center_hz);
  /// Null unless they are planned and possible.
  Searches find(double center_hz);
  /// Takes searches that were planned elsewhere.
  void keep(const Settings& settings, const Searches& searches);
  void clear() { plans_.clear(); }

 private:
  struct Outcome {
    Searches searches{};
    std::optional<std::string> refusal{};
    double bytes = 0;
  };
  struct Plan {
    double center_hz = 0;
    /// Valid until it has given the outcome.
    std::future<Outcome> work{};
    Outcome outcome{};
  };

  static Outcome outcome_of(const Settings& settings, Searches searches);
  Plan& make_latest(const Settings& settings, double center_hz);
  void finish(Plan& plan);
  void forget_oldest();

  Workers& workers_;
  /// Latest first.
  std::list<Plan> plans_;
};

}  // namespace dechirp
