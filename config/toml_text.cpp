#include "config/toml_text.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "config/hints.hpp"
#include "config/limits.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

constexpr std::string_view kSyntax =
    "Text goes in straight quotes, true and false in lower case, and numbers with a decimal point and no units.";

/// Turns the parser's tree into nodes.
class Converter {
 public:
  Converter(std::string source, bool is_command_line) : source_(std::move(source)), is_command_line_(is_command_line) {}

  [[nodiscard]] std::string origin(std::size_t line) const {
    return is_command_line_ ? source_ : fmt::format("{}:{}", source_, line);
  }

  [[noreturn]] void refuse_nesting(std::size_t line) const {
    throw InputError(fmt::format("{}: tables and lists are nested more than {} deep.\nNo key needs more than 5.",
                                 origin(line), kMaxNesting));
  }

  Node convert(const toml::node& value, std::string_view key = "", std::size_t depth = 0) {
    const std::size_t line = value.source().begin.line;
    if (depth > kMaxNesting) refuse_nesting(line);
    if (++values_ > kMaxValues) {
      throw InputError(fmt::format("{}: more than the limit of {} values.\nGive trials as {{ min, max, step }}.",
                                   origin(line), kMaxValues));
    }
    Node node{.key = std::string(key), .origin = origin(line), .from_command_line = is_command_line_};
    if (const auto* table = value.as_table()) {
      for (const auto& [name, child] : *table) node.children.push_back(convert(child, name.str(), depth + 1));
    } else if (const auto* list = value.as_array()) {
      node.type = Node::Type::list;
      for (const toml::node& child : *list) node.children.push_back(convert(child, "", depth + 1));
    } else if (const auto* text = value.as_string()) {
      node.type = Node::Type::text;
      node.text = text->get();
    } else if (const auto* boolean = value.as_boolean()) {
      node.type = Node::Type::boolean;
      node.boolean = boolean->get();
      node.text = node.boolean ? "true" : "false";
    } else if (value.is_number()) {
      node.type = Node::Type::number;
      node.number =
          value.is_integer() ? static_cast<double>(value.as_integer()->get()) : value.as_floating_point()->get();
      node.text = fmt::format("{}", node.number);
    } else {
      node.type = Node::Type::date;
    }
    return node;
  }

 private:
  std::string source_;
  bool is_command_line_;
  std::size_t values_ = 0;
};

/// The length of the quoted text that starts `toml`, quotes included.
std::size_t quoted_length(std::string_view toml) {
  const char quote = toml.front();
  const std::string ending(toml.starts_with(std::string(3, quote)) ? 3 : 1, quote);
  std::size_t at = ending.size();
  while (at < toml.size() && !toml.substr(at).starts_with(ending)) at += quote == '"' && toml[at] == '\\' ? 2 : 1;
  // A text of several lines may end in quotes of its own.
  return std::min(ending.size() == 3 ? toml.find_first_not_of(quote, at) : at + 1, toml.size());
}

/// The parser bounds how deep brackets go, but follows the parts of a dotted key until the stack runs out.
toml::table parse_bounded(std::string_view toml, const Converter& converter) {
  std::size_t dots = 0;
  for (std::size_t at = 0; at < toml.size(); ++at) {
    const char letter = toml[at];
    if (letter == '#') at = std::min(toml.find('\n', at), toml.size()) - 1;
    if (letter == '"' || letter == '\'') at += quoted_length(toml.substr(at)) - 1;
    if (letter == ',' || letter == '=' || letter == '\n') dots = 0;
    if (letter == '.' && ++dots > kMaxNesting)
      converter.refuse_nesting(std::ranges::count(toml.substr(0, at), '\n') + 1);
  }
  try {
    return toml::parse(toml);
  } catch (const toml::parse_error& error) {
    // Its own limit is far beyond ours.
    const bool too_deep = error.description().find("nested value depth") != std::string_view::npos;
    if (too_deep) converter.refuse_nesting(error.source().begin.line);
    throw;
  }
}

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) text.remove_prefix(text.find('\n') + 1);
  return trimmed(text.substr(0, text.find('\n')));
}

}  // namespace

Node parse_document(std::string_view toml, const std::string& file_name) {
  if (toml.size() > kMaxFileBytes) {
    throw InputError(fmt::format("{}: over the limit of {} MiB for a configuration.\nIs it the right file?", file_name,
                                 kMaxFileBytes >> 20U));
  }
  Converter converter(file_name, false);
  try {
    Node document = converter.convert(parse_bounded(toml, converter));
    document.origin = file_name;
    return document;
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    throw InputError(fmt::format("{}: {}\n    {}\nSave it as UTF-8, with LF or CRLF line ends. {}",
                                 converter.origin(line), shown(error.description()), shown(line_of(toml, line)),
                                 kSyntax));
  }
}

Node parse_argument(std::string_view text, const std::string& argument) {
  Converter converter(argument, true);
  // Curly quotes, dashes and odd spaces start with these bytes. As plain text they would become part of a name.
  const bool must_be_toml = std::ranges::any_of(Words{"[", "{", "\xe2\x80", "\u00ab", "\u00a0"},
                                                [&](std::string_view start) { return text.starts_with(start); });
  try {
    const toml::table parsed = parse_bounded(fmt::format("value = {}", text), converter);
    Node node = converter.convert(*parsed.get("value"));
    if (node.type != Node::Type::text) node.text = text;
    return node;
  } catch (const toml::parse_error& error) {
    if (must_be_toml) {
      throw InputError(fmt::format("{}: {}.\n{} Put lists and tables inside single quotes for the shell.", argument,
                                   shown(error.description()), kSyntax));
    }
  } catch (const InputError&) {
    if (must_be_toml) throw;  // A path or a host's name may have any number of dots.
  }
  return {.type = Node::Type::text, .origin = argument, .from_command_line = true, .text = std::string(text)};
}

}  // namespace dechirp::config
