#include "io/recordings/readers/psrfits_subints.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

#include "io/recordings/readers/total_power.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

constexpr std::int64_t kMaxPsrfitsChannels = 1 << 24;

std::size_t summed_by_pol_type(std::string_view type, std::size_t products) {
  if (products == 1 || type.starts_with('I') || type.starts_with("STOKE")) return 1;
  const bool names_two_powers = type.size() >= 4 && type[0] == type[1] && type[2] == type[3];
  return names_two_powers || products == 2 ? 2 : 0;
}

template <unsigned Bits>
void spread_high_first(std::span<const std::uint8_t> bytes, bool is_signed, float* values) {
  const int sign = is_signed && Bits > 1 ? 1 << (Bits - 1) : 0;
  for (const std::uint8_t byte : bytes) {
    for (unsigned shift = 8; shift > 0; shift -= Bits) {
      const int code = byte >> (shift - Bits) & ((1 << Bits) - 1);
      *values++ = static_cast<float>((code ^ sign) - sign);
    }
  }
}

}  // namespace

PsrfitsSubints::PsrfitsSubints(const FitsFile& file)
    : file_(file),
      header_(file.header(
          {"NAXIS1", "NAXIS2", "NCHAN", "NPOL", "NBITS", "NSBLK", "NSTOT", "POL_TYPE", "SIGNINT", "ZERO_OFF"})),
      channels_(header_.whole("NCHAN", 1, kMaxPsrfitsChannels)),
      products_(header_.whole("NPOL", 1, 4, 1)),
      bits_(std::abs(header_.whole("NBITS", -32, 32))),
      spectra_per_row_(header_.whole("NSBLK", 1, std::numeric_limits<int>::max())),
      is_signed_(header_.number("SIGNINT").value_or(0) != 0),
      zero_(static_cast<float>(std::clamp(header_.number("ZERO_OFF").value_or(0), -1e30, 1e30))),
      summed_(summed_by_pol_type(header_.text("POL_TYPE"), products_)),
      scale_column_(file.column("DAT_SCL")),
      offset_column_(file.column("DAT_OFFS")),
      weight_column_(file.column("DAT_WTS")) {
  if (bits_ == 0 || (bits_ & (bits_ - 1)) != 0) header_.reject("NBITS", "1, 2, 4, 8, 16 or 32");
  const std::optional<FitsFile::Column> data = file.column("DATA");
  if (!data) refuse_file(header_.file(), "its SUBINT table has no DATA");
  data_ = *data;
  if (data_.element_bytes != (bits_ + 7) / 8) header_.reject("NBITS", "the size of the values in DATA");
  if (data_.elements * data_.element_bytes * 8 / spectrum_bits() < static_cast<std::uint64_t>(spectra_per_row_)) {
    header_.reject("NSBLK", "no more than the spectra that DATA holds");
  }
  for (const auto* column : {&scale_column_, &offset_column_, &weight_column_}) {
    if (*column && (*column)->elements < channels_)
      header_.reject("NCHAN", "no more than the values in DAT_SCL, DAT_OFFS and DAT_WTS");
  }
}

std::int64_t PsrfitsSubints::count_spectra(std::uint64_t file_bytes) {
  const std::uint64_t row_bytes = header_.whole("NAXIS1", 1, kMaxIndex);
  const std::int64_t rows = header_.whole("NAXIS2", 0, kMaxIndex / spectra_per_row_);
  std::int64_t listed = rows * spectra_per_row_;
  // NSTOT may count the spectra of a whole series of files.
  const double total = header_.number("NSTOT").value_or(0);
  if (total > listed - spectra_per_row_ && total > 0 && total < listed) listed = static_cast<std::int64_t>(total);

  // CFITSIO reads whole blocks. DATA is the last column, and if not, this errs on the safe side.
  const std::uint64_t readable = file_bytes - file_bytes % FitsFile::kBlockBytes;
  const std::uint64_t held = readable - std::min(file_.table_start(), readable);
  const std::uint64_t before_data = row_bytes - std::min(data_.elements * data_.element_bytes, row_bytes);
  const std::uint64_t begun = held % row_bytes - std::min(before_data, held % row_bytes);
  const auto whole = static_cast<std::int64_t>(held / row_bytes * spectra_per_row_ +
                                               std::min<std::uint64_t>(8 * begun / spectrum_bits(), spectra_per_row_));
  if (whole < listed) {
    spdlog::warn("{}: cut short: its header promises {} spectra, and {} are whole", header_.file(), listed, whole);
    return whole;
  }
  if (held - rows * row_bytes >= row_bytes + FitsFile::kBlockBytes && held > rows * row_bytes && file_.is_last_unit()) {
    spdlog::warn("{}: its recorder did not finish it: NAXIS2 lists {} of its {} rows, and only those are read",
                 header_.file(), rows, held / row_bytes);
  }
  return without_padding(listed);
}

/// Writers fill the last row with zeros, and the step down to them would pass for a signal.
std::int64_t PsrfitsSubints::without_padding(std::int64_t spectra) {
  // Shorter spectra can be all zeros by chance.
  constexpr std::uint64_t kLeastBits = 64;
  if (spectra == 0 || spectrum_bits() < kLeastBits) return spectra;
  const std::int64_t row = (spectra - 1) / spectra_per_row_;
  const auto is_padding = [&](std::int64_t spectrum) {
    return read_stored(row, spectrum % spectra_per_row_, 1) &&
           std::ranges::all_of(values_, [](float value) { return value == 0; });
  };
  while (spectra > row * spectra_per_row_ && is_padding(spectra - 1)) --spectra;
  return spectra;
}

/// Some writers give one value for all the products of a channel.
bool PsrfitsSubints::read_per_product(const std::optional<FitsFile::Column>& column, float absent,
                                      std::vector<float>& values) const {
  values.assign(products_ * channels_, absent);
  if (!column) return true;
  if (column->elements >= values.size() && &column != &weight_column_) return file_.read(*column, row_, 0, values);
  if (!file_.read(*column, row_, 0, std::span(values).first(channels_))) return false;
  for (std::size_t i = channels_; i < values.size(); ++i) values[i] = values[i - channels_];
  return true;
}

bool PsrfitsSubints::enter(std::int64_t row) {
  row_ = row;
  if (!read_per_product(scale_column_, 1, scales_) || !read_per_product(offset_column_, 0, offsets_) ||
      !read_per_product(weight_column_, 1, weights_) || std::ranges::count(weights_, 0) == std::ssize(weights_)) {
    return false;
  }
  std::ranges::replace(weights_, 0.0F, std::numeric_limits<float>::quiet_NaN());
  return true;
}

bool PsrfitsSubints::read_stored(std::int64_t row, std::int64_t first, std::int64_t count) {
  const std::size_t values = count * products_ * channels_;
  const std::uint64_t skipped = first * products_ * channels_;
  if (bits_ > 8) {
    values_.resize(values);
    return file_.read(data_, row, skipped, values_);
  }
  // A spectrum need not start on a byte.
  const std::size_t per_byte = 8 / bits_;
  const std::size_t lead = skipped % per_byte;
  bytes_.resize((lead + values + per_byte - 1) / per_byte);
  if (!file_.read(data_, row, skipped / per_byte, bytes_)) return false;
  values_.resize(bytes_.size() * per_byte);
  if (bits_ == 1) spread_high_first<1>(bytes_, is_signed_, values_.data());
  if (bits_ == 2) spread_high_first<2>(bytes_, is_signed_, values_.data());
  if (bits_ == 4) spread_high_first<4>(bytes_, is_signed_, values_.data());
  if (bits_ == 8) spread_high_first<8>(bytes_, is_signed_, values_.data());
  values_.erase(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(lead));
  values_.resize(values);
  return true;
}

bool PsrfitsSubints::read(std::int64_t first, std::int64_t count, std::byte* into) {
  if (!read_stored(row_, first, count)) return false;
  const std::size_t size = scales_.size();
  const float zero = zero_;
  for (std::size_t at = 0; at < values_.size(); at += size, into += channels_ * sizeof(float)) {
    const std::span spectrum = std::span(values_).subspan(at, size);
    const std::size_t used = summed_ == 0 ? size : summed_ * channels_;
    for (std::size_t i = 0; i < used; ++i) spectrum[i] = (spectrum[i] - zero) * scales_[i] + offsets_[i];
    if (summed_ == 0) summed_ = guess_summed_products(spectrum, products_);
    for (std::size_t i = 0; i < used; ++i) spectrum[i] *= weights_[i];
    sum_products(spectrum, summed_, channels_, into);
  }
  return true;
}

}  // namespace dechirp
