#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/recordings/readers/keywords.hpp"

namespace dechirp {

/// The little of CFITSIO that PSRFITS needs. Rows and the elements of a cell count from 0.
class FitsFile {
 public:
  static constexpr std::uint64_t kBlockBytes = 2880;

  struct Column {
    int number = 0;
    /// In a cell. Bits count as the bytes that they fill.
    std::uint64_t elements = 0;
    std::size_t element_bytes = 1;
  };

  /// Starts at the primary header. Throws InputError.
  explicit FitsFile(const ByteStream& stream);
  ~FitsFile();

  /// Returns whether there is such a binary table.
  bool move_to_table(std::string name);
  /// Those of these keys that the header gives a value.
  [[nodiscard]] Keywords header(std::initializer_list<const char*> keys) const;
  /// Where the table's first row starts in the file.
  [[nodiscard]] std::uint64_t table_start() const;
  [[nodiscard]] bool is_last_unit() const;
  [[nodiscard]] std::optional<Column> column(std::string name) const;

  /// These return whether the elements could be read.
  bool read(const Column& column, std::int64_t row, std::uint64_t first, std::span<std::uint8_t> values) const;
  bool read(const Column& column, std::int64_t row, std::uint64_t first, std::span<float> values) const;
  bool read(const Column& column, std::int64_t row, std::uint64_t first, std::span<double> values) const;

 private:
  struct Handle;

  std::string name_;
  std::unique_ptr<Handle> handle_;
};

}  // namespace dechirp
