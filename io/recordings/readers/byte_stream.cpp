#include "io/recordings/readers/byte_stream.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

thread_local std::set<std::string>* opened_files = nullptr;

std::byte* bytes_of(std::string& text) { return reinterpret_cast<std::byte*>(text.data()); }

class FileSource final : public ByteSource {
 public:
  FileSource(std::FILE* file, std::string name) : file_(file), name_(std::move(name)) {}
  ~FileSource() override {
    if (file_ != stdin) std::fclose(file_);
  }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;

  std::size_t read(std::byte* into, std::size_t count) override {
    const std::size_t got = count > 0 ? std::fread(into, 1, count, file_) : 0;
    if (got < count && std::ferror(file_) != 0) {
      throw std::system_error(errno, std::generic_category(), fmt::format("{}: reading failed", name_));
    }
    return got;
  }

  bool seek(std::int64_t count) override { return fseeko(file_, count, SEEK_CUR) == 0; }

 private:
  std::FILE* file_;
  std::string name_;
};

}  // namespace

bool is_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

OpenedFiles::OpenedFiles() { opened_files = &paths_; }
OpenedFiles::~OpenedFiles() { opened_files = nullptr; }

void OpenedFiles::note(const std::string& path) {
  if (opened_files != nullptr) opened_files->insert(path);
}

ByteStream::ByteStream(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  OpenedFiles::note(path);
  std::FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "rbe");
  if (file == nullptr) throw InputError(fmt::format("{}: cannot open the recording: {}.", name_, std::strerror(errno)));
  source_ = std::make_unique<FileSource>(file, name_);

  struct stat status {};
  fstat(fileno(file), &status);
  if (S_ISDIR(status.st_mode)) throw InputError(fmt::format("{}: this is a folder. Name a recording in it.", name_));
  if (S_ISREG(status.st_mode)) size_ = std::max<off_t>(status.st_size - ftello(file), 0);
  is_named_file_ = size_ && file != stdin;
  // A radio's program then hands over a whole burst without waiting. A smaller pipe works too, so failure is ignored.
  constexpr int kPipeBytes = 1 << 20;
  if (S_ISFIFO(status.st_mode)) fcntl(fileno(file), F_SETPIPE_SZ, kPipeBytes);
}

ByteStream::ByteStream(std::unique_ptr<ByteSource> source, std::string name, std::optional<std::uint64_t> size)
    : source_(std::move(source)), name_(std::move(name)), size_(size) {}

std::optional<std::uint64_t> ByteStream::left() const {
  return size_ ? std::optional(*size_ - position_) : std::nullopt;
}

std::uint64_t ByteStream::advance(std::uint64_t count, std::byte* into) {
  count = std::min(count, left().value_or(count));
  std::uint64_t done = std::min<std::uint64_t>(count, held());
  if (into != nullptr) std::copy_n(bytes_of(peeked_) + passed_, done, into);
  passed_ += done;
  done += into != nullptr ? source_->read(into + done, count - done) : discard(count - done);
  position_ += done;
  return done;
}

std::string ByteStream::take(std::size_t count) {
  std::string bytes(std::min(count, left().value_or(count)), '\0');
  bytes.resize(advance(bytes.size(), bytes_of(bytes)));
  return bytes;
}

std::string_view ByteStream::peek(std::size_t count) {
  count = std::min(count, left().value_or(count));
  if (const std::size_t had = held(); had < count) {
    peeked_.erase(0, std::exchange(passed_, 0));
    peeked_.resize(count);
    peeked_.resize(had + source_->read(bytes_of(peeked_) + had, count - had));
  }
  return std::string_view(peeked_).substr(passed_, count);
}

std::string ByteStream::look_ahead(std::uint64_t distance, std::size_t count) {
  const std::uint64_t available = left().value_or(0);
  const auto jump = static_cast<std::int64_t>(distance - held());
  if (distance >= available || !source_->seek(jump)) return {};
  std::string bytes(std::min(count, available - distance), '\0');
  bytes.resize(source_->read(bytes_of(bytes), bytes.size()));
  source_->seek(-jump - static_cast<std::int64_t>(bytes.size()));
  return bytes;
}

ByteStream ByteStream::part(std::string name, std::uint64_t size) && {
  name_ = std::move(name);
  size_ = std::min(size, left().value_or(size));
  position_ = 0;
  is_named_file_ = false;
  return std::move(*this);
}

std::uint64_t ByteStream::discard(std::uint64_t count) {
  if (count == 0 || (size_ && source_->seek(static_cast<std::int64_t>(count)))) return count;
  std::vector<std::byte> bin(std::min<std::uint64_t>(count, 1 << 16));
  std::uint64_t done = 0;
  while (const std::size_t got = source_->read(bin.data(), std::min(count - done, bin.size()))) done += got;
  return done;
}

}  // namespace dechirp
