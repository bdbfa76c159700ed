#include "io/sinks/array_headers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/recordings/sigproc_header.hpp"
#include "io/recordings/utc.hpp"
#include "io/sinks/file_series.hpp"

namespace dechirp {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A stream without UTC counts from 1970, which keeps the files of one epoch in step with each other.
double modified_julian_date(const PowerArray& array) {
  return to_mjd(array.time_ns ? *array.time_ns * 1e-9L : static_cast<double>(array.index) / array.sample_rate_hz);
}

}  // namespace

ArrayShape::ArrayShape(const PowerArray& array)
    : trials(std::max<std::size_t>(array.trials.size(), 1)),
      index_step(std::visit([](const auto& axis) { return axis.index_step; }, array.axis)) {
  (std::holds_alternative<TimeAxis>(array.axis) ? rows : bins) = array.power.size() / trials;
}

std::string npy_header(const PowerArray& array, std::uint64_t rows) {
  constexpr std::string_view kMagicAndLength("\x93NUMPY\x01\x00\x76\x00", 10);
  const ArrayShape shape(array);
  const std::string bins = std::holds_alternative<TimeAxis>(array.axis) ? "" : fmt::format(", {}", shape.bins);
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}{}), }}", rows, shape.trials, bins);
  return fmt::format("{}{:<{}}\n", kMagicAndLength, fields, 0x76 - 1);
}

std::string sigproc_header(const PowerArray& array, std::size_t trial, const Observation& observation) {
  const ArrayShape shape(array);
  SigprocHeader header;
  header.text("rawdatafile", fmt::format("dechirp_format_version_{}", kStoredFormatVersion))
      .text("source_name", observation.source.empty() ? "unknown" : observation.source)
      .pointing(observation)
      .whole("barycentric", 0);
  if (const auto* axis = std::get_if<FrequencyAxis>(&array.axis)) {
    const double highest_hz = axis->first_frequency_hz + static_cast<double>(shape.bins - 1) * axis->bin_hz;
    header.whole("data_type", 1).real("fch1", highest_hz / 1e6).real("foff", -axis->bin_hz / 1e6);
  } else {
    // Readers insist on a channel width. The input's is the only one that an array states.
    header.whole("data_type", 2)
        .real("fch1", array.center_frequency_hz / 1e6)
        .real("foff", -array.sample_rate_hz / 1e6)
        .real("refdm", array.labels.empty() && !array.trials.empty() ? array.trials[trial] : 0);
  }
  return header.whole("nchans", static_cast<std::int32_t>(shape.bins))
      .whole("nbits", 32)
      .whole("nifs", 1)
      .real("tstart", modified_julian_date(array))
      .real("tsamp", static_cast<double>(shape.index_step) / array.sample_rate_hz)
      .finish();
}

}  // namespace dechirp
