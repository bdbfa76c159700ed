#include "bench/library_bank.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>

#include "cli/child_service.hpp"

namespace dechirp::bench {

LibraryResult run_library_bank(const std::string& name, const Workload& workload, const ComputeSettings& compute,
                               double seconds) {
  const std::string path = program_beside(name);
  if (!std::filesystem::exists(path)) throw std::runtime_error(name + " is not beside this program");
  std::vector<std::string> words{path,
                                 workload.kind(),
                                 fmt::to_string(workload.length),
                                 fmt::to_string(workload.trials),
                                 fmt::to_string(seconds),
                                 fmt::to_string(workload.cells())};
  if (compute.backend == ComputeSettings::Backend::cpu) words.push_back(fmt::to_string(compute.threads));

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(std::tmpfile(), std::fclose);
  const pid_t pid = output ? start_child(std::move(words), fileno(output.get())) : -1;
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot run " + name);
  if (int status = 0; waitpid(pid, &status, 0) != pid || status != 0) throw std::runtime_error(name + " failed");
  try {
    std::fseek(output.get(), 0, SEEK_SET);
    const auto object = nlohmann::json::parse(output.get());
    if (object.contains("skipped")) throw std::runtime_error(object.at("skipped").get<std::string>());
    return {object.at("device").get<std::string>(), object.at("gsamples_per_s").get<double>()};
  } catch (const nlohmann::json::exception&) {
    throw std::runtime_error(name + " printed no result");
  }
}

}  // namespace dechirp::bench
