#include "cli/child_service.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "dechirp/error.hpp"
#include "program/program.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;

fs::path make_private_folder() {
  std::string name = (fs::temp_directory_path() / "dechirp-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  return name;
}

}  // namespace

fs::path program_beside(const std::string& name) { return fs::read_symlink("/proc/self/exe").replace_filename(name); }

pid_t start_child(std::vector<std::string> words, int output) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(output, STDOUT_FILENO);
    execv(argv[0], argv.data());
    _exit(kExitFailed);
  }
  return pid;
}

ChildService::ChildService(const std::string& toml, const std::vector<std::string>& overrides,
                           std::string input_endpoint, std::string output_endpoint)
    : input_(std::move(input_endpoint)), output_(std::move(output_endpoint)) {
  const fs::path program = program_beside("dechirpd");
  if (access(program.c_str(), X_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot run " + program.string());
  }
  folder_ = make_private_folder();
  if (input_.empty()) input_ = "ipc://" + (folder_ / "in").string();
  if (output_.empty()) output_ = "ipc://" + (folder_ / "out").string();
  const fs::path file = folder_ / "dechirp.toml";
  std::ofstream(file) << toml;

  std::vector<std::string> words{program.string(), "--config", file.string()};
  for (const std::string& assignment : overrides) words.push_back("--set=" + assignment);
  words.push_back("--set=input.endpoint=" + input_);
  words.push_back("--set=output.endpoint=" + output_);
  pid_ = start_child(std::move(words), STDOUT_FILENO);
}

ChildService::~ChildService() {
  if (pid_ > 0) {
    kill(pid_, SIGTERM);
    waitpid(pid_, nullptr, 0);
  }
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void ChildService::expect_running() {
  if (pid_ < 0) throw std::runtime_error("dechirpd could not be started.");
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) return;
  pid_ = -1;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kExitWrongInput) throw InputError("dechirpd refused its settings.");
  throw std::runtime_error("dechirpd stopped unexpectedly.");
}

}  // namespace dechirp
