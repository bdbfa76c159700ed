#include "formats/byte_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "signal/error.hpp"

namespace dechirp {

ByteStream::ByteStream(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"),
            [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); }) {
  if (!file_) throw InputError(fmt::format("{}: cannot open the recording: {}.", name_, std::strerror(errno)));
  if (std::error_code error; path != "-" && std::filesystem::is_directory(path, error)) {
    throw InputError(fmt::format("{}: this is a folder. Name a recording in it.", name_));
  }
}

std::size_t ByteStream::read(std::span<std::byte> bytes) {
  std::size_t count = std::min(bytes.size(), peeked_.size());
  std::copy_n(std::as_bytes(std::span(peeked_)).begin(), count, bytes.begin());
  peeked_.erase(0, count);
  count += read_file(bytes.data() + count, bytes.size() - count);
  position_ += count;
  return count;
}

std::string ByteStream::take(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

std::string_view ByteStream::peek(std::size_t count) {
  if (const std::size_t held = peeked_.size(); held < count) {
    peeked_.resize(count);
    peeked_.resize(held + read_file(&peeked_[held], count - held));
  }
  return std::string_view(peeked_).substr(0, count);
}

void ByteStream::skip(std::uint64_t count) {
  constexpr std::uint64_t kStep = 1 << 16;
  while (count > 0) {
    const std::size_t skipped = take(std::min(count, kStep)).size();
    if (skipped == 0) return;
    count -= skipped;
  }
}

std::size_t ByteStream::read_file(void* bytes, std::size_t count) {
  const std::size_t got = count > 0 ? std::fread(bytes, 1, count, file_.get()) : 0;
  if (got < count && std::ferror(file_.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), fmt::format("{}: reading failed", name_));
  }
  return got;
}

}  // namespace dechirp
