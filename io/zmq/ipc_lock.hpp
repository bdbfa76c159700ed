#pragma once

#include <string>

#include "signal/descriptor.hpp"

namespace dechirp {

/// The sole right to bind an ipc path, as a lock on PATH.lock. ZeroMQ would replace a socket that is in use there.
/// The kernel ends the lock with the process, so a path that a killed one left behind is free.
class IpcLock {
 public:
  /// Does nothing for any other kind of endpoint. Throws as `attach` does.
  explicit IpcLock(const std::string& endpoint);
  ~IpcLock();
  IpcLock(const IpcLock&) = delete;
  IpcLock& operator=(const IpcLock&) = delete;

 private:
  std::string path_;
  OwnedDescriptor file_;
};

}  // namespace dechirp
