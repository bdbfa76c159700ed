#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "io/recordings/hdf5.hpp"

namespace dechirp {

/// [time][IF][channel]
using Hdf5Shape = std::array<hsize_t, 3>;

/// Which parts of a filterbank's dataset can be trusted. HDF5 itself gives zeros for what a file lacks.
class Hdf5Chunks {
 public:
  /// The dataset must outlive it. Throws InputError if there is no filter to decompress it.
  Hdf5Chunks(const std::string& file, hid_t data, const Hdf5Shape& shape);

  /// In one chunk.
  [[nodiscard]] hsize_t spectra() const { return chunk_[0]; }
  /// How many, from the first on, were written and lie within the file.
  [[nodiscard]] hsize_t whole_spectra(std::uint64_t file_bytes) const;
  /// Whether the spectra [first, end) were written, and are safe to decompress.
  bool are_sound(hsize_t first, hsize_t end);

 private:
  void check_filters(const std::string& file, hid_t creation);
  [[nodiscard]] bool lies_within(hsize_t spectrum, std::uint64_t file_bytes) const;
  bool is_sound(const Hdf5Shape& corner);

  hid_t data_;
  Hdf5Shape shape_;
  Hdf5Shape chunk_{1, 1, 1};
  std::size_t value_bytes_;
  bool is_chunked_ = false;
  bool is_bitshuffled_lz4_ = false;
  std::string stored_;
};

}  // namespace dechirp
