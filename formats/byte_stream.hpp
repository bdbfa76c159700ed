#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace dechirp {

/// A file or standard input, read once from start to end, so that pipes work as files do.
class ByteStream {
 public:
  /// "-" is standard input. Throws InputError if the file cannot be read.
  explicit ByteStream(const std::string& path);

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// These give less than was asked only at the end.
  std::size_t read(std::span<std::byte> bytes);
  std::string take(std::size_t count);
  /// The view lasts until the next call.
  std::string_view peek(std::size_t count);
  void skip(std::uint64_t count);

 private:
  std::size_t read_file(void* bytes, std::size_t count);

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string peeked_;
  std::uint64_t position_ = 0;
};

}  // namespace dechirp
