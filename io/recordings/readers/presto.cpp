#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <utility>
#include <vector>

#include "config/hints.hpp"
#include "io/recordings/readers/keywords.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

// PRESTO's time series: bare floats in NAME.dat, which NAME.inf describes in lines of "label (unit) = value".
namespace dechirp {
namespace {

constexpr std::size_t kMaxInfBytes = 1 << 20;
constexpr const char* kInfBins = "Number of bins";
constexpr const char* kInfInterval = "Width of each time series bin";
constexpr const char* kInfPair = "On/Off bin pair";
/// The ends of the labels differ between versions.
constexpr std::array kInfLabels{kInfBins,
                                kInfInterval,
                                "Telescope",
                                "Instrument",
                                "Object",
                                "J2000 Right Ascension",
                                "J2000 Declination",
                                "Epoch",
                                "Barycentered",
                                "Central freq",
                                "Total bandwidth",
                                "Number of channels"};

/// The samples [first, end). What lies between such stretches is padding.
struct ObservedBins {
  std::int64_t first = 0;
  std::int64_t end = kMaxIndex;
};

struct Inf {
  Keywords header;
  std::vector<ObservedBins> observed{};
};

void add_observed_bins(std::string_view value, Inf& inf) {
  const config::Words bins = config::split(value, ',');
  const double first = config::parse_number(bins.front()).value_or(-1);
  const double last = config::parse_number(bins.back()).value_or(-1);
  const double least = inf.observed.empty() ? 0 : static_cast<double>(inf.observed.back().end - 1);
  if (bins.size() != 2 || first < least || last < first || last >= kMaxIndex) {
    refuse_file(inf.header.file(), fmt::format("its {} \"{}\" must be two bins that follow those before", kInfPair,
                                               printable(config::trimmed(value))));
  }
  // Padding at the end is closed by a pair of the last bin alone.
  if (last == first) return;
  const std::int64_t reached = inf.observed.empty() ? 0 : inf.observed.back().end;
  inf.observed.push_back({std::max(static_cast<std::int64_t>(first), reached), static_cast<std::int64_t>(last) + 1});
}

Inf take_inf(ByteStream& stream) {
  const std::string text = stream.take(kMaxInfBytes + 1);
  if (text.size() > kMaxInfBytes) refuse_file(stream.name(), "it is over 1 MiB, too large for PRESTO's .inf");
  Inf inf{Keywords(stream.name())};
  for (std::string_view line : config::lines_of(text)) {
    line = config::trimmed(line);
    if (boost::istarts_with(line, "Any additional notes")) break;
    // A unit may hold the sign too, as in "(1=yes, 0=no)".
    std::size_t sign = line.find('=');
    if (line.find('(') < sign) sign = line.find('=', line.find(')'));
    if (sign == std::string_view::npos) continue;
    if (boost::istarts_with(line, kInfPair)) add_observed_bins(line.substr(sign + 1), inf);
    if (boost::icontains(line.substr(0, sign), "cm-3")) inf.header.add("DM", line.substr(sign + 1));
    for (const char* label : kInfLabels) {
      if (boost::istarts_with(line, label)) inf.header.add(label, line.substr(sign + 1));
    }
  }
  if (inf.observed.empty()) inf.observed.emplace_back();
  return inf;
}

/// A double would round the date to a microsecond.
std::optional<std::int64_t> inf_start_ns(const Keywords& header) {
  const double mjd = header.number("Epoch").value_or(0);
  const std::string text = header.text("Epoch");
  const std::size_t point = text.find('.');
  if (point == std::string::npos || text.find_first_of("eE") != std::string::npos) return mjd_to_ns(mjd);
  return seconds_after(mjd_to_ns(config::parse_number(text.substr(0, point)).value_or(0)),
                       86400.0L * config::parse_number(text.substr(point)).value_or(0));
}

class PrestoSeries final : public Container {
 public:
  PrestoSeries(Inf inf, ByteStream data)
      : data_(std::move(data)),
        observed_(std::move(inf.observed)),
        start_ns_(inf_start_ns(inf.header)),
        stated_(inf.header.whole(kInfBins, 0, kMaxIndex, 0)) {
    const Keywords& header = inf.header;
    layout_ = {.name = data_.name(),
               .kind = "PRESTO time series",
               .type = StoredType::of(Component::f32),
               .is_complex = false,
               .sample_rate_hz = sampling_rate_hz(header, kInfInterval, 1, {})};
    if (!layout_.sample_rate_hz) refuse_file(header.file(), fmt::format("it has no line \"{} (sec) =\"", kInfInterval));
    // Its times are those at the top channel.
    const double band_hz = std::abs(header.megahertz("Total bandwidth").value_or(0));
    const auto channels =
        static_cast<double>(std::max<std::int64_t>(header.whole("Number of channels", 0, kMaxIndex, 1), 1));
    const double top_hz = header.megahertz("Central freq").value_or(0) + band_hz - band_hz / channels;
    layout_.spectra = series_band(top_hz, -band_hz, layout_.sample_rate_hz);
    layout_.observation = observation_in(header, "Object", "Telescope", "J2000 Right Ascension", "J2000 Declination");
    layout_.observation->dm = header.number("DM");
    header.note({"Instrument", "Barycentered"}, layout_);
    if (data_.peek(1).empty()) refuse_file(data_.name(), "it holds no samples");
    layout_.count_rows(data_);
  }

  std::optional<Segment> next_segment() override {
    if (next_ == observed_.size() || data_.peek(1).empty()) {
      report_length();
      return std::nullopt;
    }
    const ObservedBins bins = observed_[next_++];
    data_.advance(bins.first * sizeof(float) - data_.position());
    end_byte_ = bins.end * sizeof(float);
    return Segment{bins.first,
                   seconds_after(start_ns_, bins.first / static_cast<long double>(*layout_.sample_rate_hz))};
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    return data_.advance(std::min(count, end_byte_ - data_.position()), into);
  }

 private:
  void report_length() {
    data_.advance(kMaxIndex);
    const auto held = static_cast<std::int64_t>(data_.position() / sizeof(float));
    if (held < stated_) {
      spdlog::warn("{}: cut short: its .inf promises {} samples, and {} are whole", layout_.name, stated_, held);
    } else if (held > stated_ && stated_ > 0) {
      spdlog::warn("{}: it holds {} samples, though its .inf gives {}", layout_.name, held, stated_);
    }
  }

  ByteStream data_;
  std::vector<ObservedBins> observed_;
  std::optional<std::int64_t> start_ns_;
  std::int64_t stated_;
  std::size_t next_ = 0;
  std::uint64_t end_byte_ = 0;
};

}  // namespace

bool is_presto_inf(const std::string& path) {
  if (!is_file(path)) return false;
  const std::string text = ByteStream(path).take(kMaxInfBytes);
  const std::array labels{"Data file name without suffix", kInfBins, kInfInterval};
  return std::ranges::any_of(labels, [&](const char* label) { return boost::icontains(text, label); });
}

ContainerPtr open_presto(ByteStream inf, ByteStream data) {
  return std::make_unique<PrestoSeries>(take_inf(inf), std::move(data));
}

}  // namespace dechirp
