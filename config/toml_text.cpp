#include "config/toml_text.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "config/hints.hpp"
#include "config/limits.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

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

  /// The parser has a limit of its own, far beyond ours.
  void refuse_if_nested(const toml::parse_error& error) const {
    if (error.description().find("nested value depth") != std::string_view::npos)
      refuse_nesting(error.source().begin.line);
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
  return toml::parse(toml);
}

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) text.remove_prefix(text.find('\n') + 1);
  return trimmed(text.substr(0, text.find('\n')));
}

/// Commas between digits are right in a list, but not in the number that follows an equals sign.
bool assigns_decimal_comma(std::string_view line) {
  return std::ranges::any_of(split(line, '='), [](std::string_view part) {
    part = trimmed(part);
    return has_decimal_comma(part.substr(0, part.find_first_not_of("+-.,0123456789")));
  });
}

std::string syntax_remedy(std::string_view line) {
  if (line.find('\r') != std::string_view::npos) return "Save the file with LF or CRLF line ends.";
  line = line.substr(0, line.find('#'));
  if (const auto hint = lookalike_hint(line)) return *hint;
  if (assigns_decimal_comma(line)) return std::string(kDecimalCommaHint);
  if (line.find('=') == std::string_view::npos) return "Each line is `key = value`, `[table]` or `[[search]]`.";
  return "Text goes in straight quotes, true and false in lower case, numbers without units, and each key only once.";
}

}  // namespace

Node parse_document(std::string_view toml, const std::string& file_name) {
  if (toml.size() > kMaxFileBytes) {
    throw InputError(fmt::format("{}: over the limit of {} MiB for a configuration.\nIs it the right file?", file_name,
                                 kMaxFileBytes >> 20U));
  }
  if (toml.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format(
        "{}: this is UTF-16, which Notepad calls Unicode, or not text at all.\nSave it as UTF-8.", file_name));
  }
  Converter converter(file_name, false);
  try {
    Node document = converter.convert(parse_bounded(toml, converter));
    document.origin = file_name;
    return document;
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    const std::string_view cause = error.description();
    converter.refuse_if_nested(error);
    const std::string_view line = line_of(toml, number);
    const bool is_encoding = cause.find("utf-8") != std::string_view::npos;
    throw InputError(fmt::format("{}: {}\n    {}\n{}", converter.origin(number), shown(cause), shown(line),
                                 is_encoding ? "Save the file as UTF-8." : syntax_remedy(line)));
  }
}

Node parse_argument(std::string_view text, const std::string& argument) {
  Converter converter(argument, true);
  const bool has_brackets = text.starts_with('[') || text.starts_with('{');
  try {
    const toml::table parsed = parse_bounded(fmt::format("value = {}", text), converter);
    Node node = converter.convert(*parsed.get("value"));
    if (node.type != Node::Type::text) node.text = text;
    return node;
  } catch (const toml::parse_error& error) {
    if (has_brackets) {
      converter.refuse_if_nested(error);
      const std::string_view hint = assigns_decimal_comma(text)
                                        ? kDecimalCommaHint
                                        : "Write lists and tables as in TOML, such as [1, 2], [\"text\"] or "
                                          "{ min = 1, max = 2 }, inside single quotes for the shell.";
      throw InputError(fmt::format("{}: {}.\n{}", argument, shown(error.description()),
                                   lookalike_hint(text).value_or(std::string(hint))));
    }
  } catch (const InputError&) {
    if (has_brackets) throw;  // A path or a host's name may have any number of dots.
  }
  // Only its first character can have been meant as a quote or a sign.
  if (const auto hint = lookalike_hint(text.substr(0, 3))) throw InputError(fmt::format("{}: {}", argument, *hint));
  return {.type = Node::Type::text, .origin = argument, .from_command_line = true, .text = std::string(text)};
}

}  // namespace dechirp::config
