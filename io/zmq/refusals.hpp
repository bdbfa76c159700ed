#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "io/zmq/keys.hpp"
#include "io/zmq/monitor.hpp"

namespace dechirp {

/// Tells a client that it is being turned away, where ZeroMQ would let it wait for ever. A refusal that is certain is
/// thrown as InputError. One that may pass, or that a stranger could cause at a bound socket, is logged.
class Refusals {
 public:
  Refusals(std::string endpoint, const ClientKeys& keys, bool bind);

  void see(LinkEvent event);
  /// Call whenever the monitor has no more events.
  void caught_up();

 private:
  void report(const std::string& text, bool certain);

  std::string endpoint_;
  bool has_keys_;
  bool bind_;
  bool greeted_ = false;
  bool ever_greeted_ = false;
  bool warned_ = false;
  int failures_in_a_row_ = 0;
  std::optional<std::chrono::steady_clock::time_point> redial_due_;
};

}  // namespace dechirp
