#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace dechirp {

/// The dechirpd from beside this program, running on endpoints in a private folder for as long as this object lives.
class ChildService {
 public:
  /// `overrides` are `--set` arguments.
  ChildService(const std::string& toml, const std::vector<std::string>& overrides);
  ~ChildService();
  ChildService(const ChildService&) = delete;
  ChildService& operator=(const ChildService&) = delete;

  [[nodiscard]] std::string input_endpoint() const { return "ipc://" + (folder_ / "in").string(); }
  [[nodiscard]] std::string output_endpoint() const { return "ipc://" + (folder_ / "out").string(); }
  /// Throws if it has exited: InputError if it refused its configuration.
  void expect_running();

 private:
  std::filesystem::path folder_;
  pid_t pid_ = -1;
};

}  // namespace dechirp
