#include "io/sinks/file_series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <system_error>
#include <utility>

#include "io/recordings/utc.hpp"

namespace dechirp {

std::string safe_file_label(std::string_view text) {
  constexpr std::size_t kMaxLabelLength = 160;
  std::string label;
  for (const unsigned char letter : text) {
    if (label.size() >= kMaxLabelLength) break;
    const bool is_safe = (letter < 128 && std::isalnum(letter) != 0) || letter == '_' || letter == '-' || letter == '.';
    label += is_safe ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return label;
}

FileSeries::FileSeries(Shelf shelf, std::string_view label, std::string extension)
    : shelf_(std::move(shelf)), label_(safe_file_label(label)), extension_(std::move(extension)) {}

bool FileSeries::is_due(std::uint64_t bytes, double age_s) const {
  return (shelf_.rotate_bytes && static_cast<double>(file_.value().size() + bytes) > *shelf_.rotate_bytes) ||
         (shelf_.rotate_s && age_s >= *shelf_.rotate_s);
}

void FileSeries::open(std::string_view start, std::string_view description, std::string name) {
  close();
  const std::string time = file_timestamp(now_ns());
  std::optional<OutputFile> beside;
  try {
    while (!file_) {
      if (name.empty()) name = fmt::format("{}_{}_{:04}", label_, time, next_number_++);
      const std::string stem = shelf_.folder / std::exchange(name, {});
      if (std::filesystem::exists(stem + extension_)) continue;
      if (!description.empty()) {
        beside = OutputFile::create(stem + ".json");
        if (!beside) continue;
        beside->append(description);
        beside->close();
      }
      file_ = OutputFile::create(stem + extension_);
    }
    file_->append(start);
  } catch (const std::system_error&) {
    // An empty file is not a valid one.
    std::error_code ignored;
    if (beside) std::filesystem::remove(beside->path(), ignored);
    if (file_) std::filesystem::remove(file_->path(), ignored);
    file_.reset();
    throw;
  }
}

void FileSeries::close() {
  if (std::optional<OutputFile> file = std::exchange(file_, std::nullopt)) file->close();
}

LineWriter::LineWriter(const Shelf& shelf, std::string_view label, std::string extension, std::string heading)
    : files_(shelf, label, std::move(extension)), heading_(std::move(heading)) {}

void LineWriter::write(std::string_view line, std::optional<double> time_s, std::string_view description) {
  const auto now = std::chrono::steady_clock::now();
  const double stream_age_s = time_s && first_time_s_ ? *time_s - *first_time_s_ : 0;
  const double age_s = std::max(std::chrono::duration<double>(now - opened_).count(), stream_age_s);
  if (files_.is_open() && !files_.is_due(line.size(), age_s)) return files_.file().append(line);
  files_.open(heading_ + std::string(line), description);
  opened_ = now;
  first_time_s_ = time_s;
}

}  // namespace dechirp
