#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "io/zmq/ipc_lock.hpp"
#include "signal/descriptor.hpp"

// The two ends of a control socket, which is a Unix stream socket.
namespace dechirp {

/// Listens at a path that no other service can take meanwhile. Only its user, and with a generous umask its group,
/// may connect.
class ControlListener {
 public:
  /// Null if something else listens there. Throws InputError for a path that cannot be used. `card` goes in the lock
  /// file, where it tells clients whose socket this is.
  static std::unique_ptr<ControlListener> claim(const std::filesystem::path& path, const std::string& card);
  /// Removes the socket and its lock file.
  ~ControlListener();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  explicit ControlListener(std::filesystem::path path) : path_(std::move(path)), lock_("ipc://" + path_.string()) {}

  std::filesystem::path path_;
  IpcLock lock_;
  OwnedDescriptor socket_;
};

/// Empty if it cannot be read.
std::string read_control_card(const std::filesystem::path& socket);

/// Sends a request's line and returns the reply's. Throws runtime_error if there is none in time.
std::string exchange_control_lines(const std::filesystem::path& path, const std::string& request,
                                   std::chrono::duration<double> timeout);

}  // namespace dechirp
