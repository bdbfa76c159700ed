#include "io/zmq/control_socket.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>

#include "dechirp/error.hpp"
#include "io/zmq/unix_socket.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;

/// Less the umask.
constexpr mode_t kControlMode = 0660;

fs::path control_lock_path(const fs::path& socket) { return socket.string() + ".lock"; }

std::string describe_errno(int number) { return std::generic_category().message(number); }

[[noreturn]] void refuse_control_path(const fs::path& path, const std::string& cause) {
  throw InputError(fmt::format(
      "cannot make the control socket {}: {}.\nSet service.control to a path in a folder that this user can write to.",
      path.string(), cause));
}

}  // namespace

std::unique_ptr<ControlListener> ControlListener::claim(const fs::path& path, const std::string& card) {
  std::error_code ignored;
  const fs::file_status found = fs::symlink_status(path, ignored);
  if (fs::exists(found) && !fs::is_socket(found)) refuse_control_path(path, "a file that is not a socket is there");
  // This also protects a socket whose owner keeps no lock.
  if (fs::exists(found) && probe_unix_socket(path) != Listening::absent) return nullptr;
  std::unique_ptr<ControlListener> listener;
  try {
    listener.reset(new ControlListener(path));
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot make the control socket: {}", error.what()));
  } catch (const std::runtime_error&) {
    return nullptr;
  }
  std::ofstream(control_lock_path(path)) << card;
  fs::remove(path, ignored);
  listener->socket_ = open_unix_socket();
  // Linux gives the file the socket's own mode, so at no moment is it open to others.
  fchmod(listener->descriptor(), kControlMode);
  if (const int error = bind_to_path(listener->socket_, path)) refuse_control_path(path, describe_errno(error));
  constexpr int kBacklog = 64;
  if (listen(listener->descriptor(), kBacklog) != 0) refuse_control_path(path, describe_errno(errno));
  return listener;
}

ControlListener::~ControlListener() {
  unlink(path_.c_str());
  unlink(control_lock_path(path_).c_str());
}

std::string read_control_card(const fs::path& socket) {
  std::ifstream file(control_lock_path(socket));
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string exchange_control_lines(const fs::path& path, const std::string& request,
                                   std::chrono::duration<double> timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t kMaxReplyBytes = 16 << 20;
  const Clock::time_point start = Clock::now();
  const OwnedDescriptor descriptor = open_unix_socket();
  if (const int error = connect_to_path(descriptor, path)) {
    throw std::runtime_error(fmt::format("cannot reach a service at {}: {}.\n{}", path.string(), describe_errno(error),
                                         error == EACCES   ? "Run this as the service's user, or as root."
                                         : error == EAGAIN ? "It is starting, stopped or stuck: see its log."
                                                           : "Start dechirpd; its log names its control socket."));
  }
  // A request is far smaller than the socket's buffer. If the service has hung up, reading will say so.
  send(descriptor.get(), request.data(), request.size(), MSG_NOSIGNAL);

  std::string reply;
  while (!reply.ends_with('\n')) {
    const std::chrono::duration<double, std::milli> left = timeout - (Clock::now() - start);
    if (left.count() <= 0) {
      throw std::runtime_error(
          fmt::format("the service at {} did not answer within {} s, though it may still do as it was asked.\n"
                      "It is starting, stopped or busy: see its log, or raise --timeout.",
                      path.string(), timeout.count()));
    }
    pollfd readable{.fd = descriptor.get(), .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, static_cast<int>(std::clamp(left.count(), 1.0, 1000.0))) <= 0) continue;
    std::array<char, 4096> bytes{};
    const ssize_t count = read(descriptor.get(), bytes.data(), bytes.size());
    if (count <= 0 || reply.size() > kMaxReplyBytes) {
      throw std::runtime_error(fmt::format("the service at {} hung up without an answer: see its log.", path.string()));
    }
    reply.append(bytes.data(), static_cast<std::size_t>(count));
  }
  return reply;
}

}  // namespace dechirp
