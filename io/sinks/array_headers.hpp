#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "signal/results.hpp"
#include "signal/stream.hpp"

namespace dechirp {

inline constexpr std::size_t kMaxSigprocText = 80;

/// An array as part of a file, whose rows are steps in time. A row is [trial][bin], with one bin on a time axis.
struct ArrayShape {
  explicit ArrayShape(const PowerArray& array);

  std::size_t trials = 1;
  std::size_t rows = 1;
  std::size_t bins = 1;
  std::int64_t index_step = 1;
};

/// For `rows` rows of float32 like those of `array`. Its length does not depend on `rows`.
std::string npy_header(const PowerArray& array, std::uint64_t rows);

/// For one trial of a file that starts with `array`: a filterbank, highest frequency first, or a time series.
std::string sigproc_header(const PowerArray& array, std::size_t trial, const Observation& observation);

}  // namespace dechirp
