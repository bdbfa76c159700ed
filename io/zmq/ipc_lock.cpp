#include "io/zmq/ipc_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "io/zmq/socket.hpp"

namespace dechirp {

IpcLock::IpcLock(const std::string& endpoint) : path_(ipc_path(endpoint)) {
  if (path_.empty()) return;
  path_ += ".lock";
  // The last holder may remove the file between this opening and this locking.
  for (struct stat status{}; status.st_nlink == 0;) {
    file_ = OwnedDescriptor(open(path_.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
    if (!file_) fail_to_attach(endpoint, true, errno);
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 || fstat(file_.get(), &status) != 0) {
      fail_to_attach(endpoint, true, errno == EWOULDBLOCK ? EADDRINUSE : errno);
    }
  }
}

IpcLock::~IpcLock() {
  // A file with something in it is not one of ours.
  if (file_ && lseek(file_.get(), 0, SEEK_END) == 0) unlink(path_.c_str());
}

}  // namespace dechirp
