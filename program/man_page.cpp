#include "program/command_text.hpp"

namespace dechirp {
namespace {

constexpr const char* kClosingSections = R"(.SH EXIT STATUS
0 when done, 1 for a failure while running, and 2 for wrong usage, configuration or input.
Results go to standard output, and logs to standard error.
.SH FILES
Under the installation's prefix, which is /usr for the package:
.TP
.I share/dechirp/
Presets: configurations that run as they are.
.TP
.I share/doc/dechirp/
The manual, with every configuration key and message, and the examples.
.SH SEE ALSO
)";

/// Text that roff prints as it is, wherever on a line it stands.
std::string roff_text(const std::string& text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '\n':
        escaped += "\n\\&";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string roff_bold(const std::string& text) { return "\\fB" + roff_text(text) + "\\fR"; }
std::string roff_italic(const std::string& text) { return "\\fI" + roff_text(text) + "\\fR"; }

std::string roff_value(const OptionText& option) { return option.value.empty() ? "" : " " + roff_italic(option.value); }

std::string roff_synopsis(const CommandText& command, const std::string& path) {
  std::string line = roff_bold(path);
  std::string arguments = command.subcommands.empty() ? "" : " " + roff_italic("command");
  for (const OptionText& option : command.options) {
    const std::string& name = option.names.back();
    if (option.is_argument()) {
      arguments += option.required ? " " + roff_italic(name) : " [" + roff_italic(name) + "]";
    } else if (option.required) {
      line += " " + roff_bold(name) + roff_value(option);
    }
  }
  return line + " [" + roff_italic("options") + "]" + arguments + "\n";
}

std::string roff_options(const CommandText& command) {
  std::string list;
  for (const OptionText& option : command.options) {
    std::string names;
    for (const std::string& name : option.names) names += (names.empty() ? "" : ", ") + roff_bold(name);
    list += ".TP\n" + (option.is_argument() ? roff_italic(option.names.front()) : names + roff_value(option)) + "\n";
    list += roff_text(option.help + (option.default_value.empty() ? "" : " (default " + option.default_value + ")"));
    list += "\n";
  }
  return list;
}

std::string roff_subcommands(const CommandText& parent, const std::string& parent_path) {
  std::string sections;
  for (const CommandText& command : parent.subcommands) {
    const std::string path = parent_path + " " + command.name;
    sections += ".SS " + roff_text(path) + "\n" + roff_synopsis(command, path);
    sections += ".PP\n" + roff_text(command.description) + "\n" + roff_options(command);
    sections += roff_subcommands(command, path);
  }
  return sections;
}

}  // namespace

std::string man_page(const CommandText& program, const std::string& version) {
  std::string page = ".TH " + program.name + " 1 \"\" \"dechirp " + version + "\"\n.nh\n.ad l\n";
  page += ".SH NAME\n" + program.name + " \\- " + roff_text(program.description) + "\n";
  page += ".SH SYNOPSIS\n" + roff_synopsis(program, program.name);
  page += ".SH OPTIONS\n" + roff_options(program);
  if (!program.subcommands.empty()) page += ".SH COMMANDS\n" + roff_subcommands(program, program.name);
  return page + kClosingSections + ".BR dechirp (1),\n.BR dechirpd (1)\n";
}

}  // namespace dechirp
