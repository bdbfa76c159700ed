#include "config/mask_file.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "config/value.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

constexpr std::size_t kMaxMaskBytes = 64U << 20U;
/// Bounds the time that overlapping ranges take.
constexpr std::uint64_t kMaxMaskMentions = std::uint64_t{1} << 30U;

/// A line as items with commas between them and colons within them.
std::string in_one_spelling(std::string_view line) {
  constexpr std::string_view kBlanks = " \t\r[]()\"'";
  constexpr std::string_view kEnDash = "\xe2\x80\x93";
  std::string text;
  bool follows_blank = false;
  for (line = line.substr(0, line.find('#')); !line.empty(); line.remove_prefix(1)) {
    char letter = line.front() == ';' ? ',' : line.front();
    if (kBlanks.find(letter) != std::string_view::npos) {
      follows_blank = true;
      continue;
    }
    if (line.starts_with("..") || line.starts_with(kEnDash)) {
      line.remove_prefix(letter == '.' ? 1 : kEnDash.size() - 1);
      letter = ':';
    }
    if (letter == '-' && !text.empty() && text.back() != ',') letter = ':';
    if (follows_blank && letter != ':' && !text.ends_with(':')) text += ',';
    follows_blank = false;
    text += letter;
  }
  return text;
}

class ChannelList {
 public:
  ChannelList(std::string_view name, std::uint32_t count) : name_(name), listed_(count) {}

  void add_line(std::string_view line) {
    ++line_;
    for (const std::string_view error : {"#N/A", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}) {
      if (line.substr(std::min(line.find('#'), line.size())).starts_with(error))
        fail(fmt::format("{} is a spreadsheet's error.\nMend that cell", error));
    }
    const std::string text = in_one_spelling(line);
    for (const std::string_view item : split(text, ',')) {
      if (!item.empty()) add(item, line);
    }
  }

  [[nodiscard]] std::vector<std::uint32_t> channels() const {
    if (listed_.size() > 2 && mentions_ == listed_.size() && highest_ <= 1) {
      fail(
          "it has a 0 or a 1 for each channel, and either could mean a bad one.\nList the numbers of the bad channels");
    }
    std::vector<std::uint32_t> channels;
    for (std::uint32_t channel = 0; channel < listed_.size(); ++channel) {
      if (listed_[channel]) channels.push_back(channel);
    }
    return channels;
  }

 private:
  void add(std::string_view item, std::string_view line) {
    std::vector<std::uint64_t> numbers;
    for (const std::string_view word : split(item, ':')) {
      const double number = parse_number(word).value_or(-1);
      const double least = numbers.size() == 2 ? 1 : 0;
      if (number < least || number != std::floor(number) || numbers.size() == 3 || item.ends_with(':')) {
        fail(
            fmt::format("\"{}\" is not a channel or a range of them.\nWrite numbers from 0, as in 7, 10-20 or 10:20; "
                        "mask_hz takes frequencies",
                        shown(item.find(':') == std::string_view::npos ? item : trimmed(line))));
      }
      numbers.push_back(static_cast<std::uint64_t>(std::min(number, 1e18)));
    }
    const auto [first, last] = std::minmax(numbers.at(0), numbers.at(numbers.size() > 1 ? 1 : 0));
    if (last >= listed_.size()) {
      fail(fmt::format("there is no channel {}.\nThe input's are 0 to {}", last, listed_.size() - 1));
    }
    highest_ = std::max(highest_, last);
    mentions_ += last - first + 1;
    if (mentions_ > kMaxMaskMentions) fail("its ranges cover over 2^30 channels.\nList each channel once");
    const std::uint64_t step = numbers.size() == 3 ? numbers[2] : 1;
    for (std::uint64_t channel = first; channel <= last; channel += step) listed_[channel] = true;
  }

  [[noreturn]] void fail(std::string_view why) const { throw InputError(fmt::format("{}:{}: {}.", name_, line_, why)); }

  std::string_view name_;
  std::vector<bool> listed_;
  std::size_t line_ = 0;
  std::uint64_t mentions_ = 0;
  std::uint64_t highest_ = 0;
};

}  // namespace

std::vector<std::uint32_t> parse_channel_list(std::string_view text, std::string_view name, std::uint32_t count) {
  ChannelList list(name, count);
  for (const std::string_view line : lines_of(text)) list.add_line(line);
  return list.channels();
}

std::vector<std::uint32_t> read_mask_file(const Value& value, const std::filesystem::path& folder,
                                          const Stream& stream) {
  const std::string path = (folder / value.text()).string();
  if (!stream.spectra) value.fail("lists frequency channels, and the input has none", "Use mask_hz instead.");
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char letter = 0; text.size() <= kMaxMaskBytes && file.get(letter);) text += letter;
  if (text.size() > kMaxMaskBytes) value.fail("is over the limit of 64 MiB", "Write ranges, such as 10-20.");
  if (!file.eof()) value.fail(fmt::format("cannot be read: {}: {}", path, std::strerror(errno)), "Check its path.");
  if (text.find('\0') != std::string::npos) {
    value.fail("is not plain text", "List the channels' numbers in a file of ASCII or UTF-8, such as 7, 10-20.");
  }
  std::vector<std::uint32_t> channels = parse_channel_list(text, path, stream.spectra->count);
  if (channels.empty()) spdlog::warn("{}: it lists no channel, so none is masked", path);
  return channels;
}

}  // namespace dechirp::config
