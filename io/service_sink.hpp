#pragma once

#include "config/settings.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Takes the results of one of a service's streams. That stream's thread makes every call, so none may wait.
class ServiceSink : public ResultSink {
 public:
  /// The settings now in force. Keys that need a restart are as they were.
  virtual void on_reload(const Settings& /*settings*/) {}
};

}  // namespace dechirp
