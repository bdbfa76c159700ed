#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "signal/descriptor.hpp"

namespace dechirp {

/// A new file, written without a buffer, so that all that was appended outlives the process. Failures throw
/// std::system_error with the file's name.
class OutputFile {
 public:
  /// Empty if the name is taken: nothing is ever overwritten.
  static std::optional<OutputFile> create(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// All or nothing: what a full disk cuts short is taken back.
  void append(std::span<const std::byte> bytes);
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  void rewrite_start(std::string_view text);
  /// Waits until the disk has it all.
  void sync();
  /// Network file systems report a full disk only here.
  void close();

 private:
  OutputFile(std::filesystem::path path, int descriptor);
  /// Returns 0 or an errno.
  [[nodiscard]] int write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void check(int error) const;

  std::filesystem::path path_;
  OwnedDescriptor descriptor_;
  std::uint64_t size_ = 0;
};

/// Makes the folder if need be. Throws InputError if files cannot be made in it.
void prepare_folder(const std::filesystem::path& folder);

}  // namespace dechirp
