#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dechirp/config.hpp"

namespace CLI {
class App;
}

// The command line, logging and exit statuses of both programs. CLI11 is slow to compile, so only this folder sees it.
namespace dechirp {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitWrongInput = 2;

/// A program or one of its subcommands. `names` are such as "-c,--config"; a name without dashes is positional.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  Command subcommand(const std::string& name, const std::string& description);

  /// Makes this command's options, to be bound below, and has `run` called with them. It returns the exit status.
  template <class Options>
  Options& runs(int (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    on_run([options, run] { return run(*options); });
    return *options;
  }
  void on_run(const std::function<int()>& run);

  void required(const std::string& names, std::string& value, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  /// The help shows the value held now as the default. Numbers are finite, and a vector takes a repeated option.
  void option(const std::string& names, std::string& value, const std::string& help);
  void option(const std::string& names, std::vector<std::string>& values, const std::string& help);
  void option(const std::string& names, double& value, const std::string& help);
  void option(const std::string& names, std::optional<double>& value, const std::string& help);
  void option(const std::string& names, std::vector<double>& values, const std::string& help);
  void option(const std::string& names, std::uint32_t& value, const std::string& help);
  void option(const std::string& names, std::optional<std::uint32_t>& value, const std::string& help);

 private:
  CLI::App* app_;
};

/// Adds `--config`, `--preset` and `--set`.
void add_config_options(Command& command, ConfigOptions& options);

/// Sends the log to stderr, lets `define` describe the command line, and runs what it chose. Returns the exit status,
/// or exits with it at once if background work remains.
int run_program(const std::string& name, const std::string& description, int argc, char** argv,
                const std::function<void(Command&)>& define);

/// Throws if anything written to stdout was lost, as on a full disk.
void flush_stdout();

}  // namespace dechirp
