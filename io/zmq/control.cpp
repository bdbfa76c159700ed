#include "io/zmq/control.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "dechirp/error.hpp"
#include "signal/block.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

using ControlJson = nlohmann::ordered_json;
using ControlWords = std::array<std::string_view, 3>;

constexpr ControlWords kControlCommands{"status", "reload", "dump"};
constexpr ControlWords kControlResults{"done", "refused", "failed"};

std::string control_text(const ControlJson& value) {
  return value.dump(-1, ' ', false, ControlJson::error_handler_t::replace);
}

ControlJson parse_control_object(std::string_view line) {
  static constexpr int kDeepest = 8;
  const auto limit_depth = [](int depth, ControlJson::parse_event_t, ControlJson&) {
    if (depth > kDeepest) throw InputError(fmt::format("the message is nested more than {} deep", kDeepest));
    return true;
  };
  ControlJson object = ControlJson::parse(line, limit_depth, false);
  if (!object.is_object()) throw InputError(R"(the message is not a JSON object, such as {"command": "status"})");
  return object;
}

template <class Enum>
Enum read_control_word(const ControlJson& object, const char* key, const ControlWords& words) {
  const auto value = object.find(key);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (value != object.end() && *value == std::string(words.at(i))) return static_cast<Enum>(i);
  }
  throw InputError(fmt::format(R"("{}" must be one of "{}")", key, fmt::join(words, "\", \"")));
}

std::int64_t read_control_integer(const std::string& key, const ControlJson& value, std::int64_t most) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
    throw InputError(fmt::format("\"{}\" must be a whole number from 0 to {}", key, most));
  }
  return value.get<std::int64_t>();
}

std::string read_control_string(const std::string& key, const ControlJson& value) {
  if (!value.is_string()) throw InputError(fmt::format("\"{}\" must be a string", key));
  return value.get<std::string>();
}

void read_dump_field(const std::string& key, const ControlJson& value, ControlRequest& request) {
  if (key == "index") {
    request.index = read_control_integer(key, value, kMaxIndex);
  } else if (key == "epoch") {
    request.epoch = read_control_integer(key, value, kMaxIndex);
  } else if (key == "time_ns") {
    request.time_ns = read_control_integer(key, value, std::numeric_limits<std::int64_t>::max());
  } else if (key == "duration_s") {
    if (!value.is_number() || value.get<double>() <= 0) throw InputError("\"duration_s\" must be a number above 0");
    request.duration_s = value.get<double>();
  } else if (key == "comment") {
    request.comment = read_control_string(key, value);
  } else if (key == "stream") {
    request.stream = read_control_string(key, value);
  } else {
    throw InputError(
        fmt::format("a dump takes stream, index, time_ns, epoch, duration_s and comment, not {}", control_text(key)));
  }
}

}  // namespace

std::string to_line(const ControlRequest& request) {
  ControlJson object{{"command", kControlCommands.at(static_cast<std::size_t>(request.command))}};
  if (request.index) object["index"] = *request.index;
  if (request.time_ns) object["time_ns"] = *request.time_ns;
  if (request.epoch) object["epoch"] = *request.epoch;
  if (request.duration_s) object["duration_s"] = *request.duration_s;
  if (!request.comment.empty()) object["comment"] = request.comment;
  if (!request.stream.empty()) object["stream"] = request.stream;
  return control_text(object) + '\n';
}

std::string to_line(const ControlReply& reply) {
  ControlJson object{{"result", kControlResults.at(static_cast<std::size_t>(reply.result))}};
  if (!reply.detail.empty()) object["detail"] = reply.detail;
  if (!reply.status.empty()) object["status"] = ControlJson::parse(reply.status);
  return control_text(object) + '\n';
}

ControlRequest parse_control_request(std::string_view line) {
  if (line.size() > kMaxControlRequestBytes) {
    throw InputError(fmt::format("a request holds at most {} bytes", kMaxControlRequestBytes));
  }
  const ControlJson object = parse_control_object(line);
  ControlRequest request{.command = read_control_word<ControlRequest::Command>(object, "command", kControlCommands)};
  for (const auto& item : object.items()) {
    if (item.key() == "command") continue;
    if (request.command != ControlRequest::Command::dump) {
      throw InputError(fmt::format("only a dump takes other keys, such as {}", control_text(item.key())));
    }
    read_dump_field(item.key(), item.value(), request);
  }
  if (request.index && request.time_ns) throw InputError("give a dump an index or a time, not both");
  return request;
}

ControlReply parse_control_reply(std::string_view line) {
  const ControlJson object = parse_control_object(line);
  ControlReply reply{.result = read_control_word<ControlReply::Result>(object, "result", kControlResults)};
  if (object.contains("detail")) reply.detail = read_control_string("detail", object["detail"]);
  if (object.contains("status")) reply.status = control_text(object["status"]);
  return reply;
}

ControlReply status_reply(const Status& status, const ServiceFacts& facts) {
  const Stream& input = status.input;
  ControlJson object = ControlJson::parse(to_json(status, 0));
  object.erase("seq");
  object["service"] = {{"name", facts.name},
                       {"pid", getpid()},
                       {"config", facts.config},
                       {"input_endpoint", status.streams.empty() ? "" : status.streams.front().endpoint},
                       {"output_endpoint", facts.output_endpoint},
                       {"format", input.format.name()},
                       {"sample_rate_hz", input.sample_rate_hz}};
  if (!facts.reload_error.empty()) object["service"]["reload_error"] = facts.reload_error;
  return {.status = control_text(object)};
}

}  // namespace dechirp
