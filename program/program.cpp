#include "program/program.hpp"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <system_error>

#include "config/hints.hpp"
#include "dechirp/error.hpp"
#include "program/manual.hpp"
#include "program/workers.hpp"

namespace dechirp {
namespace {

double to_number(const std::string& names, const std::string& text) {
  if (const std::optional<double> number = config::parse_number(text)) return *number;
  throw InputError(fmt::format(
      "{} is \"{}\", but must be a number.\nWrite it with a decimal point and no units, as in 2.5e6.", names, text));
}

std::uint32_t to_count(const std::string& names, const std::string& text) {
  constexpr std::uint32_t kMost = std::numeric_limits<std::uint32_t>::max();
  const double number = to_number(names, text);
  if (number < 0 || number > kMost || number != std::floor(number)) {
    throw InputError(fmt::format("{} is {}, but must be a whole number from 0 to {}.", names, text, kMost));
  }
  return static_cast<std::uint32_t>(number);
}

/// Adds an option of one value each time that it is given.
CLI::Option* add(CLI::App& app, const std::string& names, const std::string& type, const std::string& help,
                 const std::function<void(const std::string&)>& take) {
  const CLI::callback_t take_all = [take](const CLI::results_t& texts) {
    for (const std::string& text : texts) take(text);
    return true;
  };
  return app.add_option(names, take_all, help)->type_name(type);
}

/// Like `--version`, the flag prints and exits whatever else the command line lacks.
CLI::Option* add_printing_flag(CLI::App& app, const std::string& name, const std::string& help,
                               std::string (*write)(const CLI::App&)) {
  const auto print = [&app, write] {
    std::fputs(write(app).c_str(), stdout);
    flush_stdout();
    throw CLI::Success();
  };
  return app.add_flag_callback(name, print, help);
}

int parse_and_run(const std::string& name, const std::string& description, int argc, char** argv,
                  const std::function<void(Command&)>& define) {
  CLI::App app(description, name);
  app.set_version_flag("--version", name + " " + DECHIRP_VERSION);
  const auto report = [&](const std::exception& error, int status) {
    std::fprintf(stderr, "%s: %s\n", name.c_str(), error.what());
    return status;
  };
  try {
    Command command(app);
    define(command);
    add_printing_flag(app, "--man-page", "Print the manual page, for man -l -, and exit", man_page);
    add_printing_flag(app, "--help2man", "", help_for_help2man)->group("");
    add_printing_flag(app, "--bash-completion", "Print a completion script for bash, and exit", bash_completion);
    app.parse(argc, argv);
    return kExitDone;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    // A misspelt word is the likelier cause of a missing one, and CLI11 would name only the latter.
    const std::vector<std::string> unknown = app.remaining(true);
    const bool blame_unknown = error.get_exit_code() != 0 && !unknown.empty();
    return (blame_unknown ? app.exit(CLI::ExtrasError(unknown)) : app.exit(error)) == 0 ? kExitDone : kExitWrongInput;
  } catch (const InputError& error) {
    return report(error, kExitWrongInput);
  } catch (const std::exception& error) {
    return report(error, kExitFailed);
  }
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& description) {
  app_->require_subcommand(1);
  return Command(*app_->add_subcommand(name, description));
}

void Command::on_run(const std::function<int()>& run) {
  app_->callback([run] {
    const int status = run();
    flush_stdout();
    if (status != kExitDone) throw CLI::RuntimeError(status);
  });
}

void Command::required(const std::string& names, std::string& value, const std::string& help) {
  add(*app_, names, "TEXT", help, [&value](const std::string& text) { value = text; })->required();
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag_callback(
      names, [&value] { value = true; }, help);
}

void Command::option(const std::string& names, std::string& value, const std::string& help) {
  add(*app_, names, "TEXT", help, [&value](const std::string& text) { value = text; })->default_str(value);
}

void Command::option(const std::string& names, std::vector<std::string>& values, const std::string& help) {
  const auto take = [&values](const std::string& text) { values.push_back(text); };
  CLI::Option* const option = add(*app_, names, "TEXT", help, take)->take_all();
  if (option->get_positional()) option->expected(-1);
}

void Command::option(const std::string& names, double& value, const std::string& help) {
  const auto take = [&value, names](const std::string& text) { value = to_number(names, text); };
  add(*app_, names, "NUMBER", help, take)->default_str(fmt::format("{}", value));
}

void Command::option(const std::string& names, std::optional<double>& value, const std::string& help) {
  add(*app_, names, "NUMBER", help, [&value, names](const std::string& text) { value = to_number(names, text); });
}

void Command::option(const std::string& names, std::vector<double>& values, const std::string& help) {
  const auto take = [&values, names](const std::string& text) { values.push_back(to_number(names, text)); };
  add(*app_, names, "NUMBER", help, take)->take_all();
}

void Command::option(const std::string& names, std::uint32_t& value, const std::string& help) {
  const auto take = [&value, names](const std::string& text) { value = to_count(names, text); };
  add(*app_, names, "COUNT", help, take)->default_str(std::to_string(value));
}

void Command::option(const std::string& names, std::optional<std::uint32_t>& value, const std::string& help) {
  add(*app_, names, "COUNT", help, [&value, names](const std::string& text) { value = to_count(names, text); });
}

void add_config_options(Command& command, ConfigOptions& options) {
  command.option("-c,--config", options.file, "The configuration, a TOML file");
  command.option("--preset", options.preset, "A configuration that is built in, such as sonar, in place of --config");
  command.option("--set", options.overrides, "Overrides it: table.key=value or search.NAME.key=value; repeatable");
}

int run_program(const std::string& name, const std::string& description, int argc, char** argv,
                const std::function<void(Command&)>& define) {
  spdlog::set_default_logger(spdlog::stderr_color_mt(name));
  spdlog::set_pattern("%H:%M:%S.%e %n %^%l%$: %v");

  const int status = parse_and_run(name, description, argc, argv, define);
  if (program_workers().busy()) {
    // A thread that is stuck in a GPU's driver would hold up, or crash, the destructors that follow main.
    spdlog::default_logger()->flush();
    std::fflush(nullptr);
    std::_Exit(status);
  }
  return status;
}

void flush_stdout() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace dechirp
