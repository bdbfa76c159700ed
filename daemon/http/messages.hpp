#pragma once

#include <cstdint>
#include <string>

#include "config/settings.hpp"
#include "daemon/http/health.hpp"
#include "daemon/http/waterfall.hpp"

// The JSON objects that only the page gets. The rest are those of signal/json.hpp.
namespace dechirp::http {

/// How many of each kind of message there have been. With each message's `seq`, it tells a page what it missed.
struct MessageCounts {
  std::uint64_t detection = 0;
  std::uint64_t event = 0;
  std::uint64_t spectrum = 0;
  std::uint64_t signal = 0;
};

/// The input, the searches, the fields of every kind, and what may be asked of the samples.
std::string setup_json(const Settings& settings);
/// How each stream fares, in brief.
std::string streams_json(const Status& status);
/// `run` differs each time that the service starts. `counts` are the numbers of the next messages.
std::string hello_json(std::int64_t run, const MessageCounts& counts);
std::string heartbeat_json(const Health& health, const MessageCounts& counts);
std::string to_json(const WaterfallRow& row, std::uint64_t seq);

}  // namespace dechirp::http
