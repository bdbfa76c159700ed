#include "io/recordings/readers/dada_frames.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <utility>

#include "config/hints.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// With the space after it.
std::string first_dada_word(std::string_view header) {
  constexpr std::size_t kLongest = 16;
  const std::size_t end = header.find_first_of(" \t\n", header.find_first_not_of(" \t\r\n#"));
  return std::string(header.substr(0, std::min(end, kLongest) + 1));
}

/// With a # for each number.
std::string without_numbers(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isdigit(letter) != 0; }, '#');
  name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == '#' && b == '#'; }), name.end());
  return name;
}

/// The files whose names differ from this one's only in their numbers, and come after it, in order.
std::vector<std::string> later_namesakes(const std::filesystem::path& path) {
  const auto precedes = [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  };
  const std::string pattern = without_numbers(path.filename());
  std::vector<std::string> later;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path.parent_path() / ".", error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (without_numbers(name) == pattern && precedes(path.filename(), name)) later.push_back(path.parent_path() / name);
  }
  std::ranges::sort(later, precedes);
  return later;
}

}  // namespace

DadaFrames::DadaFrames(ByteStream stream)
    : stream_(std::move(stream)),
      first_word_(first_dada_word(stream_.peek(kUsualDadaHeaderBytes))),
      header_(stream_.name()) {
  enter();
  if (stream_.peek(1).empty()) refuse_file(stream_.name(), "it ends with its header, and holds no samples");
  bytes_ = stream_.left();
  if (stream_.is_named_file()) find_later_files();
}

/// Names alone cannot tell a series from the beams or subbands of one time, but headers can.
void DadaFrames::find_later_files() {
  const auto shared_ending = [&own = stream_.name()](const std::string& name) {
    return std::mismatch(name.rbegin(), name.rend(), own.rbegin(), own.rend()).first - name.rbegin();
  };
  std::optional<double> offset = header_.number("OBS_OFFSET");
  for (const std::string& name : later_namesakes(stream_.name())) {
    if (!offset || !is_file(name)) return;
    ByteStream file(name);
    const Keywords header = parse_dada_header(file.peek(kUsualDadaHeaderBytes), name);
    const std::optional<double> later = config::parse_number(header.text("OBS_OFFSET"));
    if (!is_dada_header(file.peek(kUsualDadaHeaderBytes))) {
      spdlog::warn("{}: passing over {}, which has no PSRDADA header", stream_.name(), name);
      continue;
    }
    if (header.text("UTC_START") != header_.text("UTC_START")) return;
    if (header.text("FREQ") != header_.text("FREQ")) continue;
    if (later < offset) return;
    if (later == offset) {
      // Beams that are numbered last lie among each other.
      if (!later_files_.empty() && shared_ending(name) > shared_ending(later_files_.back())) later_files_.back() = name;
      continue;
    }
    offset = later;
    later_files_.push_back(name);
    *bytes_ += file.left().value_or(0) - std::min(file.left().value_or(0), stream_.position());
  }
}

void DadaFrames::enter() {
  const std::uint64_t start = stream_.position();
  header_ = take_dada_header(stream_);
  const std::uint64_t planned = header_.whole("FILE_SIZE", 0, kMaxIndex, 0);
  const std::uint64_t size = stream_.position() + stream_.left().value_or(0);
  end_.reset();
  if (!stream_.left()) return;
  // Writers differ on whether FILE_SIZE counts the header.
  for (const std::uint64_t end : {stream_.position() + planned, start + planned}) {
    if (end_ || end <= stream_.position()) continue;
    if (end == size || is_dada_header(stream_.look_ahead(end - stream_.position(), kUsualDadaHeaderBytes))) end_ = end;
  }
  if (size < start + planned) {
    spdlog::warn(
        "{}: it holds {} bytes of samples, fewer than its FILE_SIZE of {}; it is cut short, or the last of its "
        "observation",
        stream_.name(), size - stream_.position(), planned);
  }
}

std::size_t DadaFrames::before_header(std::size_t count) {
  const std::string_view bytes = stream_.peek(count + kUsualDadaHeaderBytes);
  for (std::size_t at = bytes.find(first_word_); at < count; at = bytes.find(first_word_, at + 1)) {
    if (is_dada_header(bytes.substr(at))) return at;
  }
  return count;
}

std::uint64_t DadaFrames::advance(std::uint64_t count, std::byte* into) {
  if (end_) return stream_.advance(std::min(count, *end_ - stream_.position()), into);
  constexpr std::uint64_t kSearchBytes = 1 << 18;
  std::uint64_t done = 0;
  while (done < count) {
    const std::size_t wanted = std::min(count - done, kSearchBytes);
    const std::uint64_t got = stream_.advance(before_header(wanted), into != nullptr ? into + done : nullptr);
    done += got;
    if (got < wanted) break;
  }
  return done;
}

bool DadaFrames::next() {
  if (stream_.peek(1).empty()) {
    if (next_file_ == later_files_.size()) return false;
    stream_ = ByteStream(later_files_[next_file_++]);
  }
  enter();
  return true;
}

}  // namespace dechirp
