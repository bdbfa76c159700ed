#include "io/zmq/refusals.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {

Refusals::Refusals(std::string endpoint, const ClientKeys& keys, bool bind)
    : endpoint_(std::move(endpoint)), has_keys_(!keys.key_file.empty()), bind_(bind) {}

void Refusals::see(LinkEvent event) {
  // A service that is stopping may fail one handshake, but not this many.
  constexpr int kFailuresToTell = 5;
  if (event.is_arrival()) {
    greeted_ = false;
  } else if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
    greeted_ = ever_greeted_ = true;
    warned_ = false;
    failures_in_a_row_ = 0;
  } else if (event.kind == ZMQ_EVENT_CONNECT_RETRIED) {
    redial_due_.reset();
  } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
    report("refused this client's key.\nAdd its public key to the service's security.clients.", true);
  } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL &&
             event.value == ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH) {
    report(has_keys_ ? "uses no keys.\nLeave out --key and --server-key, or give the service a [security] table."
                     : "admits only clients with keys.\nGive --key and --server-key.",
           !bind_);
  } else if (event.kind == ZMQ_EVENT_DISCONNECTED && !greeted_) {
    if (!bind_) redial_due_ = std::chrono::steady_clock::now() + 4 * kRedialSilence;
    if (++failures_in_a_row_ < kFailuresToTell) return;
    // A tunnel whose far end is down hangs up like this too.
    report(has_keys_
               ? "keeps hanging up in the handshake.\nCheck that --server-key is its public key, and that it uses keys "
                 "on this socket."
               : "keeps hanging up in the handshake.\nCheck the endpoint, and whether it needs --key and --server-key.",
           has_keys_ && !bind_ && !ever_greeted_);
  }
}

void Refusals::caught_up() {
  if (!redial_due_ || std::chrono::steady_clock::now() < *redial_due_) return;
  report(
      "has another type of socket there.\nCheck that this is the right one of its input and output endpoints, and "
      "input.socket.",
      true);
}

void Refusals::report(const std::string& text, bool certain) {
  const std::string sentence = fmt::format("the service at {} {}", endpoint_, text);
  if (certain) throw InputError(sentence);
  if (!std::exchange(warned_, true)) spdlog::warn("{}", sentence);
}

}  // namespace dechirp
