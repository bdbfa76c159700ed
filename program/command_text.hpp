#pragma once

#include <string>
#include <vector>

// A program's command line as plain text, and what is written from it.
namespace dechirp {

struct OptionText {
  /// With their dashes. An argument has one name, and no dash.
  std::vector<std::string> names;
  /// Such as "NUMBER"; empty for a flag.
  std::string value;
  std::string default_value;
  std::string help;
  bool required = false;

  [[nodiscard]] bool is_argument() const { return !names.front().starts_with('-'); }
};

struct CommandText {
  std::string name;
  std::string description;
  std::vector<OptionText> options;
  std::vector<CommandText> subcommands;
};

/// One page in roff, with a section for each subcommand.
std::string man_page(const CommandText& program, const std::string& version);

/// A script for bash to source.
std::string bash_completion(const CommandText& program);

}  // namespace dechirp
