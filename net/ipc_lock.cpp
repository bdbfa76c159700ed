#include "net/ipc_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "net/socket.hpp"

namespace dechirp {

IpcLock::IpcLock(const std::string& endpoint) : path_(ipc_path(endpoint)) {
  if (path_.empty()) return;
  path_ += ".lock";
  // The last holder may remove the file between this opening and this locking.
  for (struct stat status{}; status.st_nlink == 0;) {
    if (file_ >= 0) close(file_);
    file_ = open(path_.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    if (file_ < 0) fail_to_attach(endpoint, true, errno);
    if (flock(file_, LOCK_EX | LOCK_NB) != 0 || fstat(file_, &status) != 0) {
      const int error = errno;
      close(file_);
      fail_to_attach(endpoint, true, error == EWOULDBLOCK ? EADDRINUSE : error);
    }
  }
}

IpcLock::~IpcLock() {
  if (file_ < 0) return;
  // A file with something in it is not one of ours.
  if (lseek(file_, 0, SEEK_END) == 0) unlink(path_.c_str());
  close(file_);
}

}  // namespace dechirp
