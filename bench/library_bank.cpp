#include "bench/library_bank.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>

namespace dechirp::bench {
namespace {

/// What the program wrote to standard output. Its standard error is ours.
std::string output_of(const std::string& name, std::vector<std::string> arguments) {
  std::string path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  if (!std::filesystem::exists(path)) throw std::runtime_error(name + " is not beside this program");
  std::vector<char*> argv{path.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string output;
  std::array<char, 256> piece{};
  for (ssize_t count = 0; (count = read(ends[0], piece.data(), piece.size())) > 0;) output.append(piece.data(), count);
  close(ends[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + name);
  int status = 0;
  if (waitpid(pid, &status, 0) != pid || status != 0) throw std::runtime_error(name + " failed");
  return output;
}

}  // namespace

LibraryResult run_library_bank(const Workload& workload, const ComputeSettings& compute, double seconds) {
  const bool on_cpu = compute.backend == ComputeSettings::Backend::cpu;
  const std::string name = on_cpu ? "dechirp-fftw-bank" : "dechirp-cufft-bank";
  std::vector<std::string> arguments{workload.kind(), fmt::to_string(workload.length), fmt::to_string(workload.trials),
                                     fmt::to_string(seconds), fmt::to_string(workload.cells())};
  if (on_cpu) arguments.push_back(fmt::to_string(compute.threads));
  const std::string output = output_of(name, std::move(arguments));
  try {
    const auto object = nlohmann::json::parse(output);
    return {object.at("device").get<std::string>(), object.at("gsamples_per_s").get<double>()};
  } catch (const nlohmann::json::exception&) {
    throw std::runtime_error(name + " printed no result");
  }
}

}  // namespace dechirp::bench
