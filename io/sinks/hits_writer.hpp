#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/sinks/file_series.hpp"
#include "signal/results.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// Whether its detections have a rate and a starting frequency, and so the columns of turboSETI's .dat files.
bool gives_hits(const Kind& kind);
bool suits_hits(const Detection& detection);

/// Stores the detections of one search as turboSETI does. A .dat file has one start time, to which all its frequencies
/// refer, so each span with a hit gets its own.
class HitsWriter {
 public:
  /// The first file is named after the `recording`, if there is one, since that is how turboSETI's tools pair them.
  HitsWriter(const Shelf& shelf, const std::string& search, std::filesystem::path recording);

  void write(const Detection& detection, const Stream& stream, const SearchGrid& grid);
  /// A file without hits, if there has been none. A cadence needs one for each of its observations.
  void write_if_empty(std::optional<std::int64_t> start_ns, const Stream& stream, const SearchGrid& grid);
  void close() { files_.close(); }

 private:
  void open(double mjd, const Stream& stream, const SearchGrid& grid, const std::string& description);

  FileSeries files_;
  std::filesystem::path recording_;
  bool has_written_ = false;
  /// Of the open file.
  std::int64_t epoch_ = 0;
  std::int64_t index_ = 0;
  std::uint64_t hits_ = 0;
};

}  // namespace dechirp
