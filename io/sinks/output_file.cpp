#include "io/sinks/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {

std::optional<OutputFile> OutputFile::create(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor >= 0) return OutputFile(path, descriptor);
  const int error = errno;
  if (error == EEXIST) return std::nullopt;
  throw std::system_error(error, std::generic_category(), "cannot create " + path.string());
}

OutputFile::OutputFile(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

void OutputFile::append(std::span<const std::byte> bytes) {
  const int error = write_at(size_, bytes);
  if (error != 0 && ftruncate(descriptor_.get(), static_cast<off_t>(size_)) != 0) check(errno);
  check(error);
  size_ += bytes.size();
}

void OutputFile::rewrite_start(std::string_view text) { check(write_at(0, std::as_bytes(std::span(text)))); }

void OutputFile::sync() { check(fdatasync(descriptor_.get()) == 0 ? 0 : errno); }

void OutputFile::close() { check(::close(descriptor_.release()) == 0 ? 0 : errno); }

int OutputFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written < 0 ? errno : EIO;
    bytes = bytes.subspan(written);
    offset += written;
  }
  return 0;
}

void OutputFile::check(int error) const {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot write " + path_.string());
}

void prepare_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), R_OK | W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw InputError(fmt::format("{}: cannot store files there: {}.\nName a folder that this user may write to.",
                                 folder.string(), error.message()));
  }
}

}  // namespace dechirp
