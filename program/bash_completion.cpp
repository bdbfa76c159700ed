#include "program/command_text.hpp"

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
std::string completion_tables(const CommandText& command, const std::string& path) {
  std::string flags;
  std::string valued;
  for (const OptionText& option : command.options) {
    if (option.is_argument()) continue;
    for (const std::string& name : option.names) (option.value.empty() ? flags : valued) += " " + name;
  }
  std::string commands;
  std::string below;
  for (const CommandText& subcommand : command.subcommands) {
    commands += " " + subcommand.name;
    below += completion_tables(subcommand, path + " " + subcommand.name);
  }
  const auto entry = [&](const std::string& table, const std::string& words) {
    return "  " + table + "['" + path + "']='" + words + "'\n";
  };
  return entry("commands", commands) + entry("flags", flags) + entry("valued", valued) + below;
}

}  // namespace

std::string bash_completion(const CommandText& program) {
  const std::string& name = program.name;
  return "_" + name + "() {\n  local path=" + name + "\n  local -A commands flags valued\n" +
         completion_tables(program, name) + kCompletionLogic + "complete -o default -F _" + name + " " + name + "\n";
}

}  // namespace dechirp
