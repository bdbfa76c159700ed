#pragma once

#include <string>
#include <vector>

namespace dechirp::fuzz {

/// For LLVMFuzzerInitialize. Makes one allocation of `mebibytes` a failure, unless the command line sets another limit.
inline int limit_allocations(int* count, char*** arguments, int mebibytes) {
  static std::string flag = "-malloc_limit_mb=" + std::to_string(mebibytes);
  static std::vector<char*> all(*arguments, *arguments + *count + 1);
  all.insert(all.begin() + 1, flag.data());
  *arguments = all.data();
  ++*count;
  return 0;
}

}  // namespace dechirp::fuzz
