#include "io/sinks/array_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/sinks/array_headers.hpp"

namespace dechirp {
namespace {

/// A hole of one row is always padded, and a longer one within both limits.
constexpr double kMaxPaddingS = 10;
constexpr double kMaxPaddingBytes = 16 << 20;
/// Times stamped by a host's clock jitter, so smaller steps of UTC do not end a file.
constexpr double kClockToleranceS = 0.1;

bool same_layout(const PowerArray& one, const PowerArray& other) {
  const auto* axis = std::get_if<FrequencyAxis>(&one.axis);
  const auto* other_axis = std::get_if<FrequencyAxis>(&other.axis);
  const bool same_frequencies =
      axis != nullptr && other_axis != nullptr
          ? axis->first_frequency_hz == other_axis->first_frequency_hz && axis->bin_hz == other_axis->bin_hz
          : axis == other_axis;
  const ArrayShape shape(one);
  const ArrayShape other_shape(other);
  return same_frequencies && shape.bins == other_shape.bins && shape.index_step == other_shape.index_step &&
         one.sample_rate_hz == other.sample_rate_hz && one.center_frequency_hz == other.center_frequency_hz &&
         std::ranges::equal(one.trials, other.trials) && std::ranges::equal(one.labels, other.labels);
}

/// How far the UTC of `later` is from where its index puts it.
double clock_error_s(const PowerArray& first, const PowerArray& later) {
  if (!first.time_ns || !later.time_ns) return 0;
  return (static_cast<double>(*later.time_ns) - static_cast<double>(*first.time_ns)) * 1e-9 -
         static_cast<double>(later.index - first.index) / first.sample_rate_hz;
}

}  // namespace

ArrayWriter::ArrayWriter(Shelf shelf, ArrayFormat format, const Observation& observation, Notify notify)
    : shelf_(std::move(shelf)), format_(format), observation_(observation), notify_(std::move(notify)) {}

void ArrayWriter::write(const PowerArray& array) {
  if (array.power.empty()) return;
  const std::string cause = first_ ? obstacle(array) : "";
  if (!first_ || !cause.empty()) {
    open(array);
  } else {
    pad(hole_before(array));
    const double age_s = static_cast<double>(array.index - first_->index) / array.sample_rate_hz;
    if (files_.front().is_due(array.power.size_bytes() / files_.size(), age_s)) open(array);
  }
  append(array);
  if (!cause.empty()) notify_({.kind = "new_file", .detail = cause, .file = files_.front().file().path().filename()});
}

void ArrayWriter::close() {
  first_.reset();
  for (FileSeries& series : files_) series.close();
}

std::int64_t ArrayWriter::hole_before(const PowerArray& array) const {
  const std::int64_t offset = array.index - first_.value().index;
  return offset < 0 ? -1 : offset / ArrayShape(array).index_step - rows_;
}

std::string ArrayWriter::obstacle(const PowerArray& array) const {
  const PowerArray& first = first_.value();
  if (array.epoch != first.epoch) return fmt::format("epoch {} began", array.epoch);
  if (!same_layout(first, array)) return "the array's shape, trials or axes changed";
  const ArrayShape shape(array);
  const auto hole = static_cast<double>(hole_before(array));
  // An average of spectra whose first spans are missing states a later index, and still belongs to the same row. The
  // file's own first row may be such a one, which its second shows.
  const bool may_be_late = std::holds_alternative<FrequencyAxis>(array.axis) && rows_ > 1;
  if (hole < 0 || ((array.index - first.index) % shape.index_step != 0 && !may_be_late)) {
    return fmt::format("index {} is out of step with the rows before it", array.index);
  }
  const double hole_s = hole * static_cast<double>(shape.index_step) / array.sample_rate_hz;
  const double hole_bytes = hole * static_cast<double>(shape.trials * shape.bins * sizeof(float));
  if (hole > 1 && (hole_s > kMaxPaddingS || hole_bytes > kMaxPaddingBytes)) {
    return fmt::format("{:.6g} s are missing before index {}", hole_s, array.index);
  }
  if (array.time_ns && !first.time_ns) return "the stream's UTC became known";
  if (const double error_s = clock_error_s(first, array); std::abs(error_s) > kClockToleranceS) {
    return fmt::format("the stream's UTC moved by {:.3f} s against its index", error_s);
  }
  return "";
}

void ArrayWriter::open(const PowerArray& array) {
  close();
  const std::string label = array.search.empty() ? "spectrum" : "power_" + array.search;
  if (format_ == ArrayFormat::npy) {
    if (files_.empty()) files_.emplace_back(shelf_, label, ".npy");
    files_.front().open(npy_header(array, 0), describe_array_file(array, {}, observation_));
  } else {
    const std::size_t trials = ArrayShape(array).trials;
    if (files_.size() != trials || array.axis.index() != axis_of_files_) files_.clear();
    axis_of_files_ = array.axis.index();
    for (std::size_t trial = 0; trial < trials; ++trial) {
      if (trial == files_.size()) {
        files_.emplace_back(shelf_, array.search.empty() ? label : fmt::format("{}_trial{}", label, trial),
                            std::holds_alternative<TimeAxis>(array.axis) ? ".tim" : ".fil");
      }
      files_[trial].open(sigproc_header(array, trial, observation_), describe_array_file(array, trial, observation_));
    }
  }
  first_trials_.assign(array.trials.begin(), array.trials.end());
  first_labels_.assign(array.labels.begin(), array.labels.end());
  first_power_.assign(array.power.begin(), array.power.end());
  first_ = array;
  first_->trials = first_trials_;
  first_->labels = first_labels_;
  first_->power = first_power_;
  rows_ = 0;
}

void ArrayWriter::pad(std::int64_t rows) {
  if (rows == 0) return;
  // One NaN would spread through all that SIGPROC's tools compute.
  const bool is_npy = format_ == ArrayFormat::npy;
  const ArrayShape shape(first_.value());
  scratch_.assign(rows * shape.trials * shape.bins / files_.size(),
                  is_npy ? std::numeric_limits<float>::quiet_NaN() : 0);
  notify_({.kind = "padded",
           .detail = fmt::format("{} missing row(s) from row {} are filled with {}", rows, rows_, is_npy ? "NaN" : "0"),
           .file = files_.front().file().path().filename(),
           .row = rows_,
           .count = rows});
  for (FileSeries& series : files_) series.file().append(std::as_bytes(std::span(scratch_)));
  count_rows(rows);
}

void ArrayWriter::append(const PowerArray& array) {
  const ArrayShape shape(array);
  const std::size_t columns = shape.rows * shape.bins;
  const bool is_series = std::holds_alternative<TimeAxis>(array.axis);
  for (std::size_t file = 0; file < files_.size(); ++file) {
    std::span<const float> values =
        format_ == ArrayFormat::npy ? array.power : array.power.subspan(file * columns, columns);
    if (format_ == ArrayFormat::npy && is_series) {
      scratch_.resize(values.size());
      for (std::size_t trial = 0; trial < shape.trials; ++trial) {
        for (std::size_t row = 0; row < columns; ++row)
          scratch_[row * shape.trials + trial] = values[trial * columns + row];
      }
      values = scratch_;
    } else if (format_ == ArrayFormat::sigproc && !is_series) {
      scratch_.assign(values.rbegin(), values.rend());
      values = scratch_;
    }
    files_[file].file().append(std::as_bytes(values));
  }
  count_rows(static_cast<std::int64_t>(shape.rows));
}

/// The header follows the rows, so it never promises one that a killed process did not write.
void ArrayWriter::count_rows(std::int64_t rows) {
  rows_ += rows;
  if (format_ == ArrayFormat::npy) files_.front().file().rewrite_start(npy_header(first_.value(), rows_));
}

}  // namespace dechirp
