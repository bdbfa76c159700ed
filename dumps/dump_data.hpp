#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "dumps/dump.hpp"

namespace dechirp {

inline constexpr const char* kDumpData = ".sigmf-data";
inline constexpr const char* kDumpFilterbank = ".fil";

/// The file that holds a dump's samples. Powers in up to two polarisations make a SIGPROC filterbank, and all else
/// SigMF's bare samples. A filterbank cannot show a gap, so that is filled with spectra of the mean powers beside it.
class DumpData {
 public:
  using Write = std::function<void(std::span<const std::byte>)>;

  /// The dump has samples, and must outlive it.
  explicit DumpData(const Dump& dump);

  [[nodiscard]] bool is_filterbank() const { return !header_.empty(); }
  [[nodiscard]] const char* extension() const { return is_filterbank() ? kDumpFilterbank : kDumpData; }
  /// The input's, but that signed powers become floats: few of SIGPROC's readers know any other.
  [[nodiscard]] SampleFormat format() const { return stored_.format; }
  [[nodiscard]] std::uint64_t header_bytes() const { return header_.size(); }
  /// What it holds in place of a gap of this many samples.
  [[nodiscard]] std::uint64_t filler_bytes(std::int64_t samples) const {
    return is_filterbank() ? samples * stored_.sample_bytes() : 0;
  }
  [[nodiscard]] std::uint64_t bytes() const;

  /// Gives it piece by piece.
  void write(const Write& write) const;

 private:
  [[nodiscard]] std::vector<float> powers_in(const Excerpt& excerpt, std::int64_t sample) const;
  void fill_gap(std::size_t next_excerpt, const Write& write) const;

  const Dump& dump_;
  Stream stored_;
  std::string header_;
};

}  // namespace dechirp
