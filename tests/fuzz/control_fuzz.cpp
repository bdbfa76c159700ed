#include <cmath>
#include <cstdlib>

#include "dechirp/error.hpp"
#include "io/zmq/control.hpp"
#include "signal/block.hpp"

namespace {

using namespace dechirp;

void require_of_control(bool condition) {
  if (!condition) std::abort();
}

bool is_one_line(const std::string& text) { return text.find('\n') + 1 == text.size(); }

void check_control_request(const ControlRequest& request) {
  require_of_control(!(request.index && request.time_ns));
  require_of_control(request.index.value_or(0) >= 0 && request.index.value_or(0) <= kMaxIndex);
  require_of_control(request.epoch.value_or(0) >= 0 && request.time_ns.value_or(0) >= 0);
  require_of_control(request.duration_s.value_or(1) > 0 && std::isfinite(request.duration_s.value_or(1)));
  require_of_control(request.command == ControlRequest::Command::dump || request == ControlRequest{request.command});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view line(reinterpret_cast<const char*>(data), size);
  std::optional<ControlRequest> request;
  std::optional<ControlReply> reply;
  try {
    request = parse_control_request(line);
  } catch (const InputError& error) {
    // The service answers with the refusal, whatever bytes it quotes.
    require_of_control(is_one_line(to_line(ControlReply{ControlReply::Result::refused, error.what()})));
  }
  try {
    reply = parse_control_reply(line);
  } catch (const InputError& error) {
    require_of_control(*error.what() != '\0');
  }

  if (request) {
    check_control_request(*request);
    const std::string again = to_line(*request);
    require_of_control(is_one_line(again));
    if (again.size() <= kMaxControlRequestBytes) require_of_control(parse_control_request(again) == *request);
  }
  if (reply) require_of_control(parse_control_reply(to_line(*reply)).detail == reply->detail);
  return 0;
}
