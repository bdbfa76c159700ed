#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace dechirp {

/// Where a ByteStream's bytes come from.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  /// Gives less than was asked only at the end.
  virtual std::size_t read(std::byte* into, std::size_t count) = 0;
  /// Moves by `count` bytes, which stay inside the source. Returns whether it can.
  virtual bool seek(std::int64_t /*count*/) { return false; }
};

/// A file, standard input or a member of an archive, read from start to end, so that pipes work as files do.
class ByteStream {
 public:
  /// "-" is standard input. Throws InputError if the file cannot be read.
  explicit ByteStream(const std::string& path);
  ByteStream(std::unique_ptr<ByteSource> source, std::string name, std::optional<std::uint64_t> size);

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  /// How many bytes follow. A pipe does not know.
  [[nodiscard]] std::optional<std::uint64_t> left() const;

  /// Copies the next `count` bytes `into` a buffer, or without one skips them. Like the others, it gives less than was
  /// asked only at the end.
  std::uint64_t advance(std::uint64_t count, std::byte* into = nullptr);
  std::string take(std::size_t count);
  /// The view lasts until the next call.
  std::string_view peek(std::size_t count);
  /// The bytes that lie `distance` ahead; none if the source cannot seek.
  std::string look_ahead(std::uint64_t distance, std::size_t count);

  /// Whether opening `name()` gives these bytes again.
  [[nodiscard]] bool is_named_file() const { return is_named_file_; }

  /// The next `size` bytes as a stream of their own.
  ByteStream part(std::string name, std::uint64_t size) &&;

 private:
  [[nodiscard]] std::size_t held() const { return peeked_.size() - passed_; }
  std::uint64_t discard(std::uint64_t count);

  std::unique_ptr<ByteSource> source_;
  std::string name_;
  std::optional<std::uint64_t> size_;
  std::string peeked_;
  /// How much of that has since been read.
  std::size_t passed_ = 0;
  std::uint64_t position_ = 0;
  bool is_named_file_ = false;
};

bool is_file(const std::string& path);

/// Lists the files that readers open on this thread while it lives. A thread has one at most.
class OpenedFiles {
 public:
  OpenedFiles();
  ~OpenedFiles();
  OpenedFiles(const OpenedFiles&) = delete;
  OpenedFiles& operator=(const OpenedFiles&) = delete;

  static void note(const std::string& path);
  [[nodiscard]] const std::set<std::string>& paths() const { return paths_; }

 private:
  std::set<std::string> paths_;
};

/// Opens a file that a recording refers to.
using OpenFile = std::function<ByteStream(const std::string&)>;

/// A little-endian field, which is 0 if `bytes` ends before it does.
template <class T>
T field_at(std::string_view bytes, std::size_t offset) {
  T value = 0;
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

}  // namespace dechirp
