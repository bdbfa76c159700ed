#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "signal/event.hpp"
#include "signal/status.hpp"

namespace dechirp::http {

/// What the server knows that a status does not.
struct ServerFigures {
  bool healthy = false;
  std::size_t pages = 0;
  /// In the order of kEventNames.
  std::array<std::uint64_t, kEventNames.size()> events{};
};

/// In Prometheus's text format. `status` is null until the searches are ready.
std::string metrics_text(const ServerFigures& server, const Status* status);

}  // namespace dechirp::http
