#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/recordings/readers/fits_file.hpp"

namespace dechirp {

/// The rows of a search-mode SUBINT table, as spectra of total power. A row's DATA are [time][product][channel], and
/// values of under 8 bits fill each byte from its highest bit.
class PsrfitsSubints {
 public:
  /// `file` is at that table, and must outlive it. Throws InputError.
  explicit PsrfitsSubints(const FitsFile& file);

  [[nodiscard]] std::uint32_t channels() const { return channels_; }
  [[nodiscard]] std::int64_t spectra_per_row() const { return spectra_per_row_; }
  /// From the first on, those that the table lists and the file holds, less any that only fill the last row.
  std::int64_t count_spectra(std::uint64_t file_bytes);

  /// Reads a row's scales, offsets and weights. Returns whether they could be read and leave any channel.
  bool enter(std::int64_t row);
  /// Writes `count` spectra of that row, from its spectrum `first`, as floats at any address. A channel without weight
  /// is not a number, and so counts as missing. Returns whether they could be read.
  bool read(std::int64_t first, std::int64_t count, std::byte* into);

 private:
  bool read_per_product(const std::optional<FitsFile::Column>& column, float absent, std::vector<float>& values) const;
  /// Puts the stored numbers in `values_`.
  bool read_stored(std::int64_t row, std::int64_t first, std::int64_t count);
  [[nodiscard]] std::uint64_t spectrum_bits() const { return std::uint64_t{channels_} * products_ * bits_; }
  std::int64_t without_padding(std::int64_t spectra);

  const FitsFile& file_;
  Keywords header_;
  std::uint32_t channels_;
  std::size_t products_;
  unsigned bits_;
  std::int64_t spectra_per_row_;
  bool is_signed_;
  float zero_;
  /// How many of the leading products make the total power; 0 until the first spectrum has shown it.
  std::size_t summed_;
  FitsFile::Column data_;
  std::optional<FitsFile::Column> scale_column_;
  std::optional<FitsFile::Column> offset_column_;
  std::optional<FitsFile::Column> weight_column_;

  std::int64_t row_ = 0;
  /// Of that row, [product][channel].
  std::vector<float> scales_;
  std::vector<float> offsets_;
  std::vector<float> weights_;
  std::vector<std::uint8_t> bytes_;
  std::vector<float> values_;
};

}  // namespace dechirp
