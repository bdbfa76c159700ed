#include "io/recordings/readers/hdf5_chunks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "io/recordings/readers/container.hpp"

namespace dechirp {
namespace {

constexpr H5Z_filter_t kBitshuffleFilter = 32008;
/// Of the filter's parameters, this one names the compressor.
constexpr std::size_t kBitshuffleCompressor = 4;
constexpr unsigned kBitshuffleLz4 = 2;

template <class T>
T big_endian_at(std::string_view bytes, std::size_t offset) {
  return boost::endian::big_to_native(field_at<T>(bytes, offset));
}

/// The filter follows the lengths in a chunk wherever they lead, so a damaged one would end the process.
///
///     | all bytes: 8 | bytes in a block: 4 | length: 4 | LZ4 | length: 4 | LZ4 | ... | under 8 values as they are |
bool has_bitshuffle_framing(std::string_view stored, std::uint64_t values, std::size_t value_bytes) {
  const std::uint64_t block_values = big_endian_at<std::uint32_t>(stored, 8) / value_bytes;
  if (big_endian_at<std::uint64_t>(stored, 0) != values * value_bytes) return false;
  if (block_values == 0 || block_values % 8 != 0) return false;
  std::uint64_t at = 12;
  for (std::uint64_t done = 0; done + 8 <= values && at < stored.size(); done += block_values) {
    const std::uint64_t length = big_endian_at<std::uint32_t>(stored, at);
    if (length == 0) return false;
    at += 4 + length;
  }
  return at + values % 8 * value_bytes == stored.size();
}

}  // namespace

Hdf5Chunks::Hdf5Chunks(const std::string& file, hid_t data, const Hdf5Shape& shape)
    : data_(data), shape_(shape), value_bytes_(std::max<std::size_t>(H5Tget_size(Hdf5Id(H5Dget_type(data))), 1)) {
  const Hdf5Id creation(H5Dget_create_plist(data));
  is_chunked_ = H5Pget_layout(creation) == H5D_CHUNKED;
  if (is_chunked_ && (H5Pget_chunk(creation, 3, chunk_.data()) != 3 || std::ranges::count(chunk_, 0) > 0)) {
    refuse_file(file, "damaged: its chunks have no shape");
  }
  check_filters(file, creation);
}

void Hdf5Chunks::check_filters(const std::string& file, hid_t creation) {
  const int filters = H5Pget_nfilters(creation);
  for (int place = 0; place < filters; ++place) {
    std::array<unsigned, 8> parameters{};
    std::size_t count = parameters.size();
    std::array<char, 80> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, place, nullptr, &count, parameters.data(), name.size() - 1, name.data(), nullptr);
    if (filter == kBitshuffleFilter && parameters[kBitshuffleCompressor] == kBitshuffleLz4)
      is_bitshuffled_lz4_ = filters == 1;
    if (H5Zfilter_avail(filter) > 0) continue;
    if (filter == kBitshuffleFilter) {
      refuse_file(file,
                  "it is compressed by bitshuffle, and HDF5 finds no such filter.\nInstall the package bitshuffle, or "
                  "name the filter's folder in HDF5_PLUGIN_PATH");
    }
    refuse_file(file, fmt::format("it is compressed by filter {} ({}), which HDF5 does not find.\nName the filter's "
                                  "folder in HDF5_PLUGIN_PATH",
                                  filter, printable(name.data())));
  }
}

/// Writers go by time or by frequency, and either way the last chunk of a spectrum comes after its others.
bool Hdf5Chunks::lies_within(hsize_t spectrum, std::uint64_t file_bytes) const {
  Hdf5Shape corner{spectrum, shape_[1] - 1, shape_[2] - 1};
  for (std::size_t axis = 0; axis < corner.size(); ++axis) corner[axis] -= corner[axis] % chunk_[axis];
  unsigned skipped_filters = 0;
  haddr_t address = HADDR_UNDEF;
  hsize_t bytes = 0;
  return H5Dget_chunk_info_by_coord(data_, corner.data(), &skipped_filters, &address, &bytes) >= 0 &&
         address < file_bytes && bytes <= file_bytes - address;
}

hsize_t Hdf5Chunks::whole_spectra(std::uint64_t file_bytes) const {
  if (!is_chunked_) {
    const haddr_t start = H5Dget_offset(data_);
    // A small dataset may lie in its own header.
    if (start == HADDR_UNDEF) return H5Pget_layout(Hdf5Id(H5Dget_create_plist(data_))) == H5D_COMPACT ? shape_[0] : 0;
    return std::min<hsize_t>(
        shape_[0], (file_bytes - std::min<haddr_t>(start, file_bytes)) / (shape_[1] * shape_[2] * value_bytes_));
  }
  if (shape_[0] == 0 || lies_within(shape_[0] - 1, file_bytes)) return shape_[0];
  hsize_t whole = 0;
  for (hsize_t lacking = shape_[0] - 1; whole < lacking;) {
    const hsize_t middle = whole + (lacking - whole) / 2;
    if (lies_within(middle, file_bytes)) {
      whole = middle + 1;
    } else {
      lacking = middle;
    }
  }
  return whole;
}

bool Hdf5Chunks::is_sound(const Hdf5Shape& corner) {
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(data_, corner.data(), &bytes) < 0 || bytes == 0) return false;
  if (!is_bitshuffled_lz4_) return true;
  const std::uint64_t values = chunk_[0] * chunk_[1] * chunk_[2];
  if (bytes > 2 * values * value_bytes_ + 4096) return false;
  stored_.resize(bytes);
  std::uint32_t skipped_filters = 0;
  if (H5Dread_chunk(data_, H5P_DEFAULT, corner.data(), &skipped_filters, stored_.data()) < 0) return false;
  return skipped_filters != 0 || has_bitshuffle_framing(stored_, values, value_bytes_);
}

bool Hdf5Chunks::are_sound(hsize_t first, hsize_t end) {
  if (!is_chunked_) return true;
  for (hsize_t spectrum = first - first % chunk_[0]; spectrum < end; spectrum += chunk_[0]) {
    for (hsize_t product = 0; product < shape_[1]; product += chunk_[1]) {
      for (hsize_t channel = 0; channel < shape_[2]; channel += chunk_[2]) {
        if (!is_sound({spectrum, product, channel})) return false;
      }
    }
  }
  return true;
}

}  // namespace dechirp
