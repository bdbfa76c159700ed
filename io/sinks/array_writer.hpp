#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/sinks/descriptions.hpp"
#include "io/sinks/file_series.hpp"
#include "signal/results.hpp"

namespace dechirp {

enum class ArrayFormat { npy, sigproc };

/// Stores the arrays of one topic. Row k of a file always lies at its first index + k * index_step: a short hole is
/// padded, anything else that would break that rule starts a new file, and `notify` is told of both.
class ArrayWriter {
 public:
  using Notify = std::function<void(const StorageNotice&)>;

  /// `observation` must outlive it, and is read for each new file.
  ArrayWriter(Shelf shelf, ArrayFormat format, const Observation& observation, Notify notify);

  void write(const PowerArray& array);
  void close();

 private:
  /// Why the open files cannot take this array; empty if they can.
  [[nodiscard]] std::string obstacle(const PowerArray& array) const;
  /// Rows between the end of the files and this array, rounded down.
  [[nodiscard]] std::int64_t hole_before(const PowerArray& array) const;
  void open(const PowerArray& array);
  void pad(std::int64_t rows);
  void append(const PowerArray& array);
  void count_rows(std::int64_t rows);

  Shelf shelf_;
  ArrayFormat format_;
  const Observation& observation_;
  Notify notify_;

  /// One for .npy, and one for each trial for SIGPROC.
  std::vector<FileSeries> files_;
  /// Which alternative of PowerArray::axis they are named for.
  std::size_t axis_of_files_ = 0;
  /// The array that the open files start with. Its views are of the three vectors.
  std::optional<PowerArray> first_;
  std::vector<double> first_trials_;
  std::vector<std::string> first_labels_;
  std::vector<float> first_power_;
  std::int64_t rows_ = 0;
  std::vector<float> scratch_;
};

}  // namespace dechirp
