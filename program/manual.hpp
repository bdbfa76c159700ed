#pragma once

#include <string>

#include "program/program.hpp"

namespace dechirp {

/// The help of the program and of every subcommand, from which the build makes the manual page.
std::string help_for_help2man(const CLI::App& program);
/// That page, in roff, from beside the program or from where it is installed.
std::string man_page(const CLI::App& program);
/// A script for bash to source.
std::string bash_completion(const CLI::App& program);

}  // namespace dechirp
