#include "io/sinks/detection_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/recordings/utc.hpp"
#include "io/sinks/file_series.hpp"

namespace dechirp {
namespace {

/// Quoted as RFC 4180 has it. A spreadsheet would run text that starts like a formula, unless an apostrophe leads it.
std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r'") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string csv_signal(const Chirp& chirp) {
  return fmt::format("drift,{},{},,,,", chirp.rate_hz_per_s, chirp.frequency_hz);
}
std::string csv_signal(const Pulse& pulse) { return fmt::format("dispersion,,,{},{},,", pulse.dm, pulse.width); }
std::string csv_signal(const Match& match) {
  return fmt::format("replica,,,,,{},{}", csv_text(match.replica), match.doppler_hz);
}

/// The natural logarithm of a unit Gaussian's upper tail. Past 30 the tail underflows, and its expansion serves.
double log_gaussian_tail(double sigmas) {
  if (sigmas < 30) return std::log(std::erfc(sigmas / std::numbers::sqrt2) / 2);
  return -sigmas * sigmas / 2 - std::log(sigmas * std::sqrt(2 * std::numbers::pi)) - 1 / (sigmas * sigmas);
}

}  // namespace

std::string json_row(std::string_view object) {
  return fmt::format("{{\"format_version\":{},{}\n", kStoredFormatVersion, object.substr(1));
}

std::string csv_heading() {
  return "format_version,search,epoch,index,time_s,time_ns,utc,snr_db,log10_p,valid_fraction,"
         "kind,rate_hz_per_s,frequency_hz,dm,width,replica,doppler_hz\n";
}

std::string csv_row(const Detection& detection) {
  const std::string utc =
      detection.time_ns ? fmt::format("{},{}", *detection.time_ns, iso_timestamp(*detection.time_ns)) : ",";
  return fmt::format("{},{},{},{},{},{},{},{},{},{}\n", kStoredFormatVersion, csv_text(detection.search),
                     detection.epoch, detection.index, detection.time_s, utc, detection.snr_db, detection.log10_p,
                     detection.valid_fraction,
                     std::visit([](const auto& signal) { return csv_signal(signal); }, detection.signal));
}

double gaussian_sigmas(double log10_p) {
  const double log_p = std::clamp(log10_p, -1e300, 0.0) * std::numbers::ln10;
  double low = 0;
  double high = std::sqrt(-2 * log_p);
  for (int halving = 0; halving < 40; ++halving) {
    const double middle = (low + high) / 2;
    (log_gaussian_tail(middle) > log_p ? low : high) = middle;
  }
  return low;
}

std::string cand_row(const Detection& detection, const Pulse& pulse) {
  const std::int64_t width = std::max<std::int64_t>(pulse.width, 1);
  const std::int64_t first = detection.index - width / 2;
  return fmt::format("{:.3f}\t{}\t{:.9f}\t{}\t0\t{}\t1\t{}\t{}\n", gaussian_sigmas(detection.log10_p), detection.index,
                     detection.time_s, std::lround(std::log2(width)), pulse.dm, first, first + width);
}

}  // namespace dechirp
