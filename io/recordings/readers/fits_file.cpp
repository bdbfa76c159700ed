#include "io/recordings/readers/fits_file.hpp"

#include <fitsio.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "config/hints.hpp"
#include "io/recordings/late_library.hpp"

namespace dechirp {
namespace {

DECHIRP_LATE(cfitsio_library, fits_close_file);
DECHIRP_LATE(cfitsio_library, fits_get_coltypell);
DECHIRP_LATE(cfitsio_library, fits_get_colnum);
DECHIRP_LATE(cfitsio_library, fits_get_errstatus);
DECHIRP_LATE(cfitsio_library, fits_get_hdu_num);
DECHIRP_LATE(cfitsio_library, fits_get_hduaddrll);
DECHIRP_LATE(cfitsio_library, fits_get_num_hdus);
DECHIRP_LATE(cfitsio_library, fits_movnam_hdu);
DECHIRP_LATE(cfitsio_library, fits_open_diskfile);
DECHIRP_LATE(cfitsio_library, fits_read_col);
DECHIRP_LATE(cfitsio_library, fits_read_key);

template <class T>
bool read_fits_cell(fitsfile* file, int type, int column, std::int64_t row, std::uint64_t first, std::span<T> values) {
  int status = 0;
  return fits_read_col(file, type, column, row + 1, static_cast<LONGLONG>(first) + 1, std::ssize(values), nullptr,
                       values.data(), nullptr, &status) == 0;
}

}  // namespace

struct FitsFile::Handle {
  fitsfile* file = nullptr;
};

FitsFile::FitsFile(const ByteStream& stream) : name_(stream.name()), handle_(std::make_unique<Handle>()) {
  require_named_file(stream, "a FITS");
  // CFITSIO's other ways to open take parts of a name for filters and addresses.
  int status = 0;
  if (fits_open_diskfile(&handle_->file, std::filesystem::absolute(name_).c_str(), READONLY, &status) == 0) return;
  std::array<char, FLEN_STATUS> why{};
  fits_get_errstatus(status, why.data());
  refuse_file(name_, fmt::format("it is a FITS file that is cut short or damaged in its header ({})", why.data()));
}

FitsFile::~FitsFile() {
  int status = 0;
  fits_close_file(handle_->file, &status);
}

bool FitsFile::move_to_table(std::string name) {
  int status = 0;
  return fits_movnam_hdu(handle_->file, BINARY_TBL, name.data(), 0, &status) == 0;
}

Keywords FitsFile::header(std::initializer_list<const char*> keys) const {
  Keywords header(name_);
  for (const char* key : keys) {
    std::array<char, FLEN_VALUE> letters{};
    int status = 0;
    if (fits_read_key(handle_->file, TSTRING, key, letters.data(), nullptr, &status) != 0) continue;
    // PSRFITS's template has a star for each value.
    if (config::trimmed(letters.data()) != "*") header.add(key, letters.data());
  }
  return header;
}

std::uint64_t FitsFile::table_start() const {
  LONGLONG start = 0;
  int status = 0;
  fits_get_hduaddrll(handle_->file, nullptr, &start, nullptr, &status);
  return start;
}

bool FitsFile::is_last_unit() const {
  int here = 0;
  int units = 0;
  int status = 0;
  fits_get_hdu_num(handle_->file, &here);
  fits_get_num_hdus(handle_->file, &units, &status);
  return units <= here;
}

std::optional<FitsFile::Column> FitsFile::column(std::string name) const {
  int number = 0;
  int type = 0;
  LONGLONG repeat = 0;
  LONGLONG width = 0;
  int status = 0;
  fits_get_colnum(handle_->file, CASEINSEN, name.data(), &number, &status);
  fits_get_coltypell(handle_->file, number, &type, &repeat, &width, &status);
  // A negative type has cells of varying length.
  if (status != 0 || type < 0 || type == TSTRING || repeat < 1) return std::nullopt;
  if (type == TBIT) return Column{number, static_cast<std::uint64_t>(repeat + 7) / 8, 1};
  return Column{number, static_cast<std::uint64_t>(repeat), static_cast<std::size_t>(width)};
}

bool FitsFile::read(const Column& column, std::int64_t row, std::uint64_t first, std::span<std::uint8_t> values) const {
  return read_fits_cell(handle_->file, TBYTE, column.number, row, first, values);
}

bool FitsFile::read(const Column& column, std::int64_t row, std::uint64_t first, std::span<float> values) const {
  return read_fits_cell(handle_->file, TFLOAT, column.number, row, first, values);
}

bool FitsFile::read(const Column& column, std::int64_t row, std::uint64_t first, std::span<double> values) const {
  return read_fits_cell(handle_->file, TDOUBLE, column.number, row, first, values);
}

}  // namespace dechirp
