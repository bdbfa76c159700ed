#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace dechirp {

std::filesystem::path program_beside(const std::string& name);
/// Runs a command line with `output` as its standard output. Returns -1 if there is no new process. It is told to stop
/// if this one dies, however that happens.
pid_t start_child(std::vector<std::string> words, int output);

/// The dechirpd from beside this program, running on endpoints in a private folder for as long as this object lives.
class ChildService {
 public:
  /// `overrides` are `--set` arguments. Endpoints that are given replace the private ones.
  ChildService(const std::string& toml, const std::vector<std::string>& overrides, std::string input_endpoint = {},
               std::string output_endpoint = {});
  ~ChildService();
  ChildService(const ChildService&) = delete;
  ChildService& operator=(const ChildService&) = delete;

  [[nodiscard]] const std::string& input_endpoint() const { return input_; }
  [[nodiscard]] const std::string& output_endpoint() const { return output_; }
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Throws if it has exited: InputError if it refused its configuration.
  void expect_running();

 private:
  std::filesystem::path folder_;
  std::string input_;
  std::string output_;
  pid_t pid_ = -1;
};

}  // namespace dechirp
