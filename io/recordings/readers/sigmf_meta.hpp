#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/recordings/readers/container.hpp"

namespace dechirp {

/// Members carry the names of SigMF's fields. Counts are at most kMaxIndex.
struct SigmfCapture {
  std::int64_t sample_start = 0;
  std::int64_t header_bytes = 0;
  std::optional<std::int64_t> global_index{};
  std::optional<std::int64_t> datetime_ns{};
  std::optional<double> frequency_hz{};
  std::optional<double> sample_rate_hz{};
  std::optional<std::uint32_t> num_channels{};
  std::optional<Datatype> datatype{};
};

struct SigmfMeta {
  /// Both as at the first capture.
  FileLayout layout;
  Datatype datatype{};
  /// The name of the samples' file, if it is not the usual one.
  std::string dataset{};
  std::int64_t offset = 0;
  std::int64_t trailing_bytes = 0;
  /// The finest digit of any core:datetime.
  double time_unit_s = 1;
  /// At least one.
  std::vector<SigmfCapture> captures{};
};

/// Reads a .sigmf-meta file. Throws InputError.
SigmfMeta read_sigmf_meta(ByteStream stream);

}  // namespace dechirp
