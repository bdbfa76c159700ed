#pragma once

#include <string>

#include "config/settings.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Takes a running service's results, and also its news. The service's thread makes every call, so none may wait.
class ServiceSink : public ResultSink {
 public:
  virtual void on_status(const Status& /*status*/) {}
  /// The settings now in force. Keys that need a restart are as they were.
  virtual void on_reload(const Settings& /*settings*/) {}
  /// Arrays are computed only while some sink wants them. These are asked at each status.
  [[nodiscard]] virtual bool wants_power(const std::string& /*search*/) const { return false; }
  [[nodiscard]] virtual bool wants_spectrum() const { return false; }
};

}  // namespace dechirp
