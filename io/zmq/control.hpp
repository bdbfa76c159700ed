#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "signal/status.hpp"

// The control protocol. A client connects, writes one JSON object and a newline, and reads one in return.
namespace dechirp {

/// With its newline.
inline constexpr std::size_t kMaxControlRequestBytes = 4096;

struct ControlRequest {
  enum class Command { status, reload, dump };

  Command command = Command::status;
  /// The rest describes a dump. `index` and `time_ns` are never both set.
  std::optional<std::int64_t> index{};
  std::optional<std::int64_t> time_ns{};
  std::optional<std::int64_t> epoch{};
  std::optional<double> duration_s{};
  std::string comment{};
  /// May be empty if the service has only one.
  std::string stream{};

  bool operator==(const ControlRequest&) const = default;
};

struct ControlReply {
  /// A refusal is the fault of the request or the configuration.
  enum class Result { done, refused, failed };

  Result result = Result::done;
  /// For people: what was done, or why it was not. Of a dump, its path.
  std::string detail{};
  /// Of a status, a JSON object.
  std::string status{};

  bool operator==(const ControlReply&) const = default;
};

std::string to_line(const ControlRequest& request);
std::string to_line(const ControlReply& reply);
/// These throw InputError.
ControlRequest parse_control_request(std::string_view line);
ControlReply parse_control_reply(std::string_view line);

/// What a status does not say of the service that it comes from.
struct ServiceFacts {
  std::string name;
  std::string config;
  std::string output_endpoint;
  /// Why the latest reload failed, if it did.
  std::string reload_error;
};

/// The object of `status/`, with a `service` object in place of `seq`.
ControlReply status_reply(const Status& status, const ServiceFacts& facts);

}  // namespace dechirp
