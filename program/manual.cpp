#include "program/manual.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>

namespace dechirp {
namespace {

/// Finds the subcommand that is being typed. Offering nothing leaves bash to offer file names.
constexpr const char* kCompletionLogic = R"(  local word
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ " ${commands[$path]} " == *" $word "* ]]; then path+=" $word"; fi
  done
  COMPREPLY=()
  if [[ $2 == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "${flags[$path]} ${valued[$path]}" -- "$2")
  elif [[ " ${valued[$path]} " != *" $3 "* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "${commands[$path]}" -- "$2")
  fi
}
)";

/// Fills the script's three tables for `command` and all below it.
std::string completion_tables(const CLI::App& command, const std::string& path) {
  std::string flags;
  std::string valued;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    std::string& words = option->get_type_name().empty() ? flags : valued;
    for (const std::string& name : option->get_snames()) words += " -" + name;
    for (const std::string& name : option->get_lnames()) words += " --" + name;
  }
  std::string commands;
  std::string below;
  for (const CLI::App* subcommand : command.get_subcommands({})) {
    commands += " " + subcommand->get_name();
    below += completion_tables(*subcommand, path + " " + subcommand->get_name());
  }
  const auto entry = [&](const std::string& table, const std::string& words) {
    return "  " + table + "['" + path + "']='" + words + "'\n";
  };
  return entry("commands", commands) + entry("flags", flags) + entry("valued", valued) + below;
}

/// help2man starts a section at `*Title*`, and would leave it at "Options:".
std::string help_sections(const CLI::App& parent, const std::string& path) {
  std::string sections;
  for (const CLI::App* command : parent.get_subcommands({})) {
    const std::string words = path + " " + command->get_name();
    sections += "*" + words + "*\n" + boost::replace_first_copy(command->help(path), "\nOptions:", "\nIts options:");
    sections += help_sections(*command, words);
  }
  return sections;
}

}  // namespace

std::string help_for_help2man(const CLI::App& program) {
  const std::string help = program.help() + help_sections(program, program.get_name());
  return boost::replace_all_copy(boost::replace_all_copy(help, "\nUsage:", "\n\nUsage:"), ",--", ", --");
}

std::string man_page(const CLI::App& program) {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string name = program.get_name() + ".1";
  const std::filesystem::path installed = (folder / DECHIRP_INSTALLED_PAGES / name).lexically_normal();
  for (const std::filesystem::path& path : {folder / name, installed}) {
    if (std::ifstream page(path); page) return {std::istreambuf_iterator(page), {}};
  }
  throw std::runtime_error("cannot read the manual page, " + installed.string() + ".");
}

std::string bash_completion(const CLI::App& program) {
  const std::string& name = program.get_name();
  return "_" + name + "() {\n  local path=" + name + "\n  local -A commands flags valued\n" +
         completion_tables(program, name) + kCompletionLogic + "complete -o default -F _" + name + " " + name + "\n";
}

}  // namespace dechirp
