#pragma once

#include <memory>

#include "io/service_sink.hpp"

namespace dechirp {

/// Serves the live page, /metrics, /healthz and /status from a thread of its own. It reports ill health when it has had
/// no status for some seconds. Null without [http]. Throws if it cannot listen.
std::unique_ptr<ServiceSink> start_http_server(const Settings& settings);

}  // namespace dechirp
