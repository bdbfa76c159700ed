#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "io/recordings/readers/hdf5_chunks.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/readers/total_power.hpp"
#include "io/recordings/sigproc_header.hpp"
#include "signal/block.hpp"

// Breakthrough Listen's filterbanks: a dataset "data" of [time][IF][channel], with SIGPROC's keywords as attributes.
namespace dechirp {
namespace {

constexpr std::array kFilterbankAttributes{"fch1",    "foff",    "tsamp",        "tstart", "nfpc",  "source_name",
                                           "src_raj", "src_dej", "telescope_id", "nbits",  "ibeam", "rawdatafile"};

Hdf5Id open_hdf5_file(const ByteStream& stream) {
  require_named_file(stream, "an HDF5");
  silence_hdf5();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  // Locks fail on many clusters' file systems.
  H5Pset_file_locking(access, false, true);
  // As in HDF5's own h5clear, this opens a file that is cut short.
  constexpr const char* kCutIsAllowed = "skip_eof_check";
  hbool_t yes = true;
  if (H5Pexist(access, kCutIsAllowed) > 0) H5Pset(access, kCutIsAllowed, &yes);
  Hdf5Id file(H5Fopen(stream.name().c_str(), H5F_ACC_RDONLY, access));
  if (file < 0) refuse_file(stream.name(), "it is an HDF5 file that is cut short or damaged before its first spectrum");
  return file;
}

/// Empty unless it is one number or one text.
std::string attribute_text(hid_t owner, const char* name) {
  constexpr std::size_t kLongest = 4096;
  if (H5Aexists(owner, name) <= 0) return {};
  const Hdf5Id attribute(H5Aopen(owner, name, H5P_DEFAULT));
  const Hdf5Id type(H5Aget_type(attribute));
  if (H5Sget_simple_extent_npoints(Hdf5Id(H5Aget_space(attribute))) != 1) return {};
  if (H5Tget_class(type) != H5T_STRING) {
    double number = 0;
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) < 0 ? "" : fmt::to_string(number);
  }
  if (H5Tis_variable_str(type) > 0) {
    char* letters = nullptr;
    if (H5Aread(attribute, type, static_cast<void*>(&letters)) < 0 || letters == nullptr) return {};
    std::string text(letters);
    H5free_memory(letters);
    return text;
  }
  std::array<char, kLongest + 1> letters{};
  return H5Tget_size(type) > kLongest || H5Aread(attribute, type, letters.data()) < 0 ? "" : letters.data();
}

class Hdf5Filterbank final : public Container {
 public:
  Hdf5Filterbank(const ByteStream& stream, const ReadOptions& options)
      : file_(open_hdf5_file(stream)), data_(H5Dopen2(file_, "data", H5P_DEFAULT)), space_(H5Dget_space(data_)) {
    layout_ = {.name = stream.name(), .kind = "HDF5 filterbank"};
    if (H5Sget_simple_extent_ndims(space_) != 3) {
      refuse_file(layout_.name,
                  "it is an HDF5 file, but no filterbank, or a damaged one: it has no dataset \"data\" of [time][IF]"
                  "[channel].\nConvert it to SIGPROC, SigMF or bare samples");
    }
    H5Sget_simple_extent_dims(space_, shape_.data(), nullptr);
    describe();
    chunks_.emplace(layout_.name, data_, shape_);
    first_channel_ = keep_coarse_channel(options, layout_);
    shape_[2] = layout_.spectra.value().count;
    end_ = std::min<hsize_t>(chunks_->whole_spectra(stream.left().value_or(0)), kMaxIndex);
    if (end_ == 0) refuse_file(layout_.name, "it is empty or cut short, and holds no whole spectrum");
    if (end_ < shape_[0]) {
      spdlog::warn("{}: cut short: its header promises {} spectra, and {} are whole", layout_.name, shape_[0], end_);
    }
    layout_.rows = end_;
    // A chunk is decompressed once, unless those that span a spectrum are too large to keep.
    const hsize_t spectrum_bytes = shape_[1] * layout_.row_bytes();
    batch_ = std::max<hsize_t>(chunks_->spectra(),
                               kLeastBatchBytes / spectrum_bytes / chunks_->spectra() * chunks_->spectra());
    batch_ = std::clamp<hsize_t>(kMostBatchBytes / spectrum_bytes, 1, batch_);
  }

  std::optional<Segment> next_segment() override {
    if (first_) return std::exchange(first_, std::nullopt);
    const hsize_t damaged = next_;
    while (next_ < end_ && !hold_next()) next_ = batch_end();
    if (next_ > damaged) {
      spdlog::warn("{}: damaged: {} spectra from index {} cannot be read, and are left out", layout_.name,
                   next_ - damaged, damaged);
    }
    return next_ < end_ ? std::optional(Segment{static_cast<std::int64_t>(next_)}) : std::nullopt;
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::size_t row_bytes = layout_.row_bytes();
    const hsize_t first = next_;
    const hsize_t end = first + std::min<hsize_t>(count / row_bytes, end_ - first);
    if (into == nullptr) next_ = end;
    for (; next_ < end && hold_next(); ++next_, into += row_bytes) {
      const std::size_t at = (next_ - held_first_) * shape_[1] * row_bytes;
      if (shape_[1] == 1) {
        std::memcpy(into, reinterpret_cast<const std::byte*>(held_.data()) + at, row_bytes);
        continue;
      }
      const auto products = std::span(held_).subspan(at / sizeof(float), shape_[1] * shape_[2]);
      if (summed_ == 0) summed_ = guess_summed_products(products, shape_[1]);
      sum_products(products, summed_, shape_[2], into);
    }
    return (next_ - first) * row_bytes;
  }

 private:
  static constexpr hsize_t kLeastBatchBytes = 1 << 20;
  static constexpr hsize_t kMostBatchBytes = 1 << 28;

  void describe() {
    Keywords header(layout_.name);
    // The shape outranks the attributes, which programs that cut a band out forget to mend.
    header.add("nifs", fmt::to_string(shape_[1]));
    header.add("nchans", fmt::to_string(shape_[2]));
    for (const char* name : kFilterbankAttributes) header.add(name, attribute_text(data_, name));
    if (header.text("fch1").empty()) {
      refuse_file(layout_.name, "it is an HDF5 file, but no filterbank, or a damaged one: its \"data\" has no fch1");
    }
    const std::int64_t products = header.whole("nifs", 1, 4);
    first_ = describe_sigproc(header, false, layout_, SigprocAngles::decimal);

    const Hdf5Id type(H5Dget_type(data_));
    const bool is_integer = H5Tget_class(type) == H5T_INTEGER;
    if (!is_integer && H5Tget_class(type) != H5T_FLOAT) refuse_file(layout_.name, "its \"data\" are not real numbers");
    const bool is_signed = is_integer && H5Tget_sign(type) == H5T_SGN_2;
    Component wire = Component::f32;
    read_as_ = H5T_NATIVE_FLOAT;
    if (is_integer && products == 1 && H5Tget_size(type) == 1) {
      wire = is_signed ? Component::i8 : Component::u8;
      read_as_ = is_signed ? hid_t{H5T_NATIVE_INT8} : hid_t{H5T_NATIVE_UINT8};
    }
    layout_.type = StoredType::of(wire);
    if (products * layout_.row_bytes() > kMaxSampleBytes) header.reject("nchans", "few enough for a spectrum of 2 GiB");
  }

  [[nodiscard]] hsize_t batch_end() const { return std::min((next_ / batch_ + 1) * batch_, end_); }

  /// Returns whether the next spectrum can be read.
  bool hold_next() {
    if (next_ >= held_first_ && next_ < held_end_) return true;
    if (read_batch()) return true;
    if (batch_ <= chunks_->spectra()) return false;
    // Damage then costs no more than the chunks that it touches.
    batch_ = chunks_->spectra();
    return read_batch();
  }

  bool read_batch() {
    silence_hdf5();
    held_first_ = held_end_ = next_;
    if (!chunks_->are_sound(next_, batch_end())) return false;
    const Hdf5Shape start{next_, 0, first_channel_};
    const Hdf5Shape size{batch_end() - next_, shape_[1], shape_[2]};
    held_.resize((size[0] * size[1] * layout_.row_bytes() + sizeof(float) - 1) / sizeof(float));
    const Hdf5Id in_memory(H5Screate_simple(3, size.data(), nullptr));
    H5Sselect_hyperslab(space_, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr);
    if (H5Dread(data_, read_as_, in_memory, space_, H5P_DEFAULT, held_.data()) < 0) return false;
    held_end_ = batch_end();
    return true;
  }

  Hdf5Id file_;
  Hdf5Id data_;
  Hdf5Id space_;
  /// Of the part that is read.
  Hdf5Shape shape_{};
  hsize_t first_channel_ = 0;
  std::optional<Hdf5Chunks> chunks_;
  hid_t read_as_ = -1;
  std::optional<Segment> first_;
  /// 0 until the first spectrum has shown it.
  std::size_t summed_ = 0;

  /// All of these count spectra.
  hsize_t next_ = 0;
  hsize_t end_ = 0;
  hsize_t batch_ = 1;
  hsize_t held_first_ = 0;
  hsize_t held_end_ = 0;
  /// Values of the layout's type, [time][IF][channel].
  std::vector<float> held_;
};

}  // namespace

bool starts_as_hdf5(ByteStream& stream) { return stream.peek(6) == "\x89HDF\r\n"; }

ContainerPtr open_hdf5_filterbank(const ByteStream& stream, const ReadOptions& options) {
  return std::make_unique<Hdf5Filterbank>(stream, options);
}

}  // namespace dechirp
