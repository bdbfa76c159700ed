// A library to preload, which spoils the disk under the programs' output files. A test switches each fault on by
// making a file of its name in the folder $FAULTY_DISK:
//
//   slow             writes wait until it is removed, and make the file `waiting` meanwhile
//   full             a write takes half of its bytes, and the next fails
//   kill.sigmf-meta  SIGKILL comes just before the rename that would make a dump's metadata visible

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

std::string switch_path(const std::string& name) {
  const char* folder = std::getenv("FAULTY_DISK");
  return folder == nullptr ? "" : folder + ("/" + name);
}

bool has_fault(const std::string& name) { return access(switch_path(name).c_str(), F_OK) == 0; }

template <class Function>
Function* real_call(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  if (has_fault("slow")) close(creat(switch_path("waiting").c_str(), 0600));
  while (has_fault("slow")) usleep(1000);
  thread_local bool was_cut_short = false;
  if (has_fault("full")) {
    was_cut_short = !was_cut_short;
    if (!was_cut_short) {
      errno = ENOSPC;
      return -1;
    }
    count /= 2;
  }
  return real_call<decltype(pwrite)>("pwrite")(descriptor, bytes, count, offset);
}

extern "C" int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  if (std::string(to).ends_with(".sigmf-meta") && has_fault("kill.sigmf-meta")) std::raise(SIGKILL);
  return real_call<decltype(renameat2)>("renameat2")(from_folder, from, to_folder, to, flags);
}
