#include "io/sinks/detection_rows.hpp"

#include <fmt/core.h>

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/recordings/utc.hpp"
#include "io/sinks/file_series.hpp"
#include "searches/columns.hpp"
#include "searches/kinds.hpp"
#include "signal/solve.hpp"

namespace dechirp {
namespace {

/// The fields of every kind, but for the first columns. Kinds that share a name share its column.
const std::vector<std::string_view>& later_columns() {
  static const std::vector<std::string_view> kColumns = [] {
    std::vector<std::string_view> names;
    for (const Kind* kind : search_kinds()) {
      for (const Field& field : kind->fields) {
        if (std::ranges::count(names, field.name) + std::ranges::count(kFirstColumns, field.name) == 0)
          names.push_back(field.name);
      }
    }
    return names;
  }();
  return kColumns;
}

/// Each with a comma before it.
std::string field_cells(const Detection& detection, std::span<const std::string_view> columns) {
  std::string cells;
  for (const std::string_view column : columns) {
    cells += ',';
    if (const FieldValue* value = detection.find(column)) cells += csv_cell(*value);
  }
  return cells;
}

/// The natural logarithm of a unit Gaussian's upper tail. Past 30 the tail underflows, and its expansion serves.
double log_gaussian_tail(double sigmas) {
  if (sigmas < 30) return std::log(std::erfc(sigmas / std::numbers::sqrt2) / 2);
  return -sigmas * sigmas / 2 - std::log(sigmas * std::sqrt(2 * std::numbers::pi)) - 1 / (sigmas * sigmas);
}

}  // namespace

std::string csv_cell(const FieldValue& value) {
  if (const auto* real = std::get_if<double>(&value)) return fmt::to_string(*real);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return fmt::to_string(*whole);
  const auto& text = std::get<std::string>(value);
  std::string cell = text.find_first_of("=+-@\t\r'") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string json_row(std::string_view object) {
  return fmt::format("{{\"format_version\":{},{}\n", kStoredFormatVersion, object.substr(1));
}

std::string csv_heading() {
  return fmt::format(
      "format_version,search,epoch,index,time_s,time_ns,utc,snr_db,log10_p,valid_fraction,kind,{},veto,sigma,stream,{}"
      "\n",
      fmt::join(kFirstColumns, ","), fmt::join(later_columns(), ","));
}

std::string csv_row(const Detection& detection) {
  const std::string utc =
      detection.time_ns ? fmt::format("{},{}", *detection.time_ns, iso_timestamp(*detection.time_ns)) : ",";
  const std::string row = fmt::format("{},{},{},{},{},{},{},{},{},{}", kStoredFormatVersion, csv_cell(detection.search),
                                      detection.epoch, detection.index, detection.time_s, utc, detection.snr_db,
                                      detection.log10_p, detection.valid_fraction, detection.kind->name);
  // An older service states no sigma.
  return fmt::format("{}{},{},{},{}{}\n", row, field_cells(detection, kFirstColumns),
                     detection.veto.empty() ? "" : csv_cell(detection.veto),
                     detection.sigma == 0 ? "" : csv_cell(detection.sigma), csv_cell(detection.stream),
                     field_cells(detection, later_columns()));
}

double gaussian_sigmas(double log10_p) {
  const double log_p = std::clamp(log10_p, -1e300, 0.0) * std::numbers::ln10;
  // The answer lies below this.
  const double most = std::sqrt(-2 * log_p);
  if (log_p >= log_gaussian_tail(1e-9)) return 0;
  return most / solve_falling(1, [&](double shrink) { return log_p - log_gaussian_tail(most / shrink); });
}

bool suits_cand(const Detection& detection) {
  return detection.find("dm") != nullptr && detection.find("width") != nullptr;
}

std::string cand_row(const Detection& detection, bool from_spectra) {
  const std::int64_t width = std::max<std::int64_t>(std::llround(detection.number("width")), 1);
  const std::int64_t first = detection.index - width / 2;
  // A few powers of voltages are far from Gaussian, so that their `sigma` would not mean what heimdall's S/N does.
  const double sigma = from_spectra ? detection.sigma : gaussian_sigmas(detection.log10_p);
  const Members alone{.count = 1, .first = first, .last = first + width - 1};
  const Members members = from_spectra ? detection.members.value_or(alone) : alone;
  return fmt::format("{:.3f}\t{}\t{:.9f}\t{}\t{}\t{}\t{}\t{}\t{}\n", sigma, detection.index, detection.time_s,
                     std::lround(std::log2(width)), members.trial, detection.number("dm"), members.count, members.first,
                     members.last + 1);
}

}  // namespace dechirp
