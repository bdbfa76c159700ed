#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "io/sinks/output_file.hpp"

namespace dechirp {

/// Of stored results. Fields and columns may be added within a version; none is removed, moved or given a new meaning.
inline constexpr int kStoredFormatVersion = 1;

/// Where files go, and how much one of them may hold.
struct Shelf {
  std::filesystem::path folder;
  std::optional<double> rotate_bytes{};
  std::optional<double> rotate_s{};
};

/// The files LABEL_TIME_NUMBER.EXTENSION, one open at a time. TIME is when the file was made.
class FileSeries {
 public:
  /// Any character of `label` that is not safe in a name is written as %XX.
  FileSeries(Shelf shelf, std::string_view label, std::string extension);

  [[nodiscard]] bool is_open() const { return file_.has_value(); }
  [[nodiscard]] OutputFile& file() { return file_.value(); }
  /// Whether the open file has no room for `bytes` more, or `age_s` is past its time.
  [[nodiscard]] bool is_due(std::uint64_t bytes, double age_s) const;

  /// Closes the open file and starts the next with `start`. A `description` goes into a .json file of the same name.
  /// The file is called `name`, with its extension, if that is given and free.
  void open(std::string_view start, std::string_view description = {}, std::string name = {});
  void close();

 private:
  Shelf shelf_;
  std::string label_;
  std::string extension_;
  std::uint64_t next_number_ = 0;
  std::optional<OutputFile> file_;
};

/// Lines of text in a series of files, each of which starts with `heading`.
class LineWriter {
 public:
  LineWriter(const Shelf& shelf, std::string_view label, std::string extension, std::string heading = {});

  /// A file ages by the clock, and by the stream's `time_s` where that is faster. `description` serves a new file.
  void write(std::string_view line, std::optional<double> time_s = {}, std::string_view description = {});
  void close() { files_.close(); }

 private:
  FileSeries files_;
  std::string heading_;
  std::chrono::steady_clock::time_point opened_;
  std::optional<double> first_time_s_;
};

/// Writes every character but ASCII letters, digits, '_', '-' and '.' as %XX, and keeps the result short.
std::string safe_file_label(std::string_view text);

}  // namespace dechirp
