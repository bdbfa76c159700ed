#include "io/recordings/sigproc_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <utility>

#include "config/hints.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

using namespace std::string_view_literals;
static_assert(std::endian::native == std::endian::little);

/// Readers keep this many bytes for a text, and some writers put a whole path in one.
constexpr std::size_t kUsualSigprocText = 79;
constexpr std::uint32_t kLongestSigprocText = 4096;
constexpr int kMostSigprocKeywords = 1000;

const config::Words kSigprocWholes{"telescope_id", "machine_id",    "data_type", "nchans",   "nbits",
                                   "nifs",         "nbeams",        "ibeam",     "nsamples", "nbins",
                                   "barycentric",  "pulsarcentric", "nfpc"};
const config::Words kSigprocReals{"tstart",   "tsamp", "fch1",  "foff",   "src_raj", "src_dej", "az_start",
                                  "za_start", "refdm", "refrm", "period", "gal_l",   "gal_b",   "header_tobs"};
const config::Words kSigprocTexts{"source_name", "rawdatafile"};

/// As PRESTO and sigpyproc number them.
constexpr std::array kSigprocTelescopes{
    std::pair{1, "Arecibo"sv}, std::pair{2, "Ooty"sv},  std::pair{3, "Nancay"sv}, std::pair{4, "Parkes"sv},
    std::pair{5, "Jodrell"sv}, std::pair{6, "GBT"sv},   std::pair{7, "GMRT"sv},   std::pair{8, "Effelsberg"sv},
    std::pair{9, "ATA"sv},     std::pair{10, "SRT"sv},  std::pair{11, "LOFAR"sv}, std::pair{12, "VLA"sv},
    std::pair{20, "CHIME"sv},  std::pair{21, "FAST"sv}, std::pair{30, "MWA"sv},   std::pair{64, "MeerKAT"sv},
    std::pair{65, "KAT-7"sv}};

class SigprocParser {
 public:
  explicit SigprocParser(ByteStream& stream) : stream_(stream), header_(stream.name()) {}

  Keywords parse() {
    take(kSigprocSignature.size());
    int keywords = 0;
    for (std::string key = word(); key != "HEADER_END"; key = word()) {
      keywords += key != "fchannel" ? 1 : 0;
      if (keywords > kMostSigprocKeywords) refuse_file(stream_.name(), "its SIGPROC header has no end");
      take_value(key);
    }
    if (listed_ > 0) header_.add("fch1", fmt::to_string(first_mhz_));
    if (listed_ > 1) header_.add("foff", fmt::to_string(step_mhz()));
    return header_;
  }

 private:
  std::string take(std::size_t count) {
    std::string bytes = stream_.take(count);
    if (bytes.size() < count) refuse_file(stream_.name(), "cut short: it ends inside its SIGPROC header");
    return bytes;
  }

  template <class T>
  T number() {
    return field_at<T>(take(sizeof(T)), 0);
  }

  std::string word() {
    const auto length = number<std::uint32_t>();
    if (length > kLongestSigprocText) {
      refuse_file(stream_.name(), fmt::format("its SIGPROC header is damaged at byte {}", stream_.position() - 4));
    }
    std::string text = take(length);
    text.resize(std::min(text.size(), text.find('\0')));
    return text;
  }

  void take_value(const std::string& key) {
    const auto is_in = [&](const config::Words& keys) { return std::ranges::find(keys, key) != keys.end(); };
    if (is_in(kSigprocWholes)) return header_.add(key, fmt::to_string(number<std::int32_t>()));
    if (is_in(kSigprocReals)) return header_.add(key, fmt::to_string(number<double>()));
    if (is_in(kSigprocTexts)) return header_.add(key, word());
    if (key == "signed") return header_.add(key, fmt::to_string(int{number<std::int8_t>()}));
    if (key == "npuls") return header_.add(key, fmt::to_string(number<std::int64_t>()));
    if (key == "fchannel") return list_frequency(number<double>());
    if (key == "FREQUENCY_START" || key == "FREQUENCY_END") return;
    refuse_file(stream_.name(),
                fmt::format("its SIGPROC header has the unknown keyword \"{}\", and the format does not "
                            "tell where a value ends.\nWrite the file again without it",
                            printable(key)));
  }

  [[nodiscard]] double step_mhz() const { return (last_mhz_ - first_mhz_) / static_cast<double>(listed_ - 1); }

  void list_frequency(double mhz) {
    if (listed_ > 1 && !(std::abs(mhz - last_mhz_ - step_mhz()) <= std::abs(step_mhz()) / 10)) {
      refuse_file(stream_.name(), "its channels are not evenly spaced.\nSplit it into bands whose channels are");
    }
    if (listed_++ == 0) first_mhz_ = mhz;
    last_mhz_ = mhz;
  }

  ByteStream& stream_;
  Keywords header_;
  std::uint64_t listed_ = 0;
  double first_mhz_ = 0;
  double last_mhz_ = 0;
};

/// From the number that is written ddmmss.s.
double from_sexagesimal(double digits) {
  const double size = std::abs(digits);
  const double minutes = std::floor(std::fmod(size, 1e4) / 100);
  return std::copysign(std::floor(size / 1e4) + minutes / 60 + std::fmod(size, 100) / 3600, digits);
}

double to_sexagesimal(double units) {
  const double seconds = std::round(std::abs(units) * 3600e6) / 1e6;
  const double minutes = std::floor(std::fmod(seconds, 3600) / 60);
  return std::copysign(std::floor(seconds / 3600) * 1e4 + minutes * 100 + std::fmod(seconds, 60), units);
}

/// What only describes the observation must not keep it from being searched.
Observation sigproc_observation(const Keywords& header, SigprocAngles angles) {
  const auto number = [&](std::string_view key) { return config::parse_number(header.text(key)); };
  Observation observation{.source = printable(header.text("source_name")), .dm = number("refdm")};
  observation.telescope = sigproc_telescope(std::llround(std::clamp(number("telescope_id").value_or(0), 0.0, 1e9)));
  const auto angle = [&](std::string_view key) {
    const double stated = number(key).value_or(0);
    // Some HDF5 files keep SIGPROC's digits.
    return angles == SigprocAngles::decimal && std::abs(stated) <= 90 ? stated : from_sexagesimal(stated);
  };
  point_at(15 * angle("src_raj"), angle("src_dej"), observation);
  return observation;
}

/// Breakthrough Listen's older files do not state nfpc. A band that was cut out of its coarse channels does not show
/// where they lie.
std::uint32_t fine_channels_per_coarse(const Keywords& header, const FrequencyChannels& channels,
                                       std::string_view telescope) {
  constexpr std::array kCoarseWidthsHz{std::pair{"GBT"sv, 187.5e6 / 64}, std::pair{"Parkes"sv, 3.5e6},
                                       std::pair{"ATA"sv, 0.5e6}};
  constexpr std::uint32_t kUsualFineChannels = 1U << 20U;
  constexpr double kLeastFineChannels = 8;
  if (const std::int64_t stated = header.whole("nfpc", -1, kMaxFrequencyChannels, 0); stated > 0) {
    return stated > 1 && stated <= channels.count ? stated : 0;
  }
  for (const auto& [name, width_hz] : kCoarseWidthsHz) {
    const double fine = width_hz / std::abs(channels.step_hz);
    if (name != telescope || fine < kLeastFineChannels || std::abs(fine / std::round(fine) - 1) > 1e-9) continue;
    if (fine > 2.0 * kMaxFrequencyChannels) continue;
    const auto whole = static_cast<std::uint32_t>(std::lround(fine));
    if (std::has_single_bit(whole) || whole % 1024 == 0) return channels.count % whole == 0 ? whole : 0;
  }
  return channels.count % kUsualFineChannels == 0 ? kUsualFineChannels : 0;
}

}  // namespace

Keywords take_sigproc_header(ByteStream& stream) { return SigprocParser(stream).parse(); }

Segment describe_sigproc(const Keywords& header, bool is_series, FileLayout& layout, SigprocAngles angles) {
  const auto count = static_cast<std::uint32_t>(header.whole("nchans", 1, kMaxFrequencyChannels, 1));
  layout.is_complex = false;
  layout.sample_rate_hz = sampling_rate_hz(header, "tsamp", 1, {});
  FrequencyChannels channels{count, header.megahertz("fch1").value_or(0), header.megahertz("foff").value_or(0)};
  if (is_series || count == 1) {
    channels = series_band(channels.first_frequency_hz, count * channels.step_hz, layout.sample_rate_hz);
  }
  if (channels.step_hz == 0) header.reject("foff", "the step from one channel to the next, in MHz");
  layout.observation = sigproc_observation(header, angles);
  channels.per_coarse_channel = fine_channels_per_coarse(header, channels, layout.observation->telescope);
  layout.spectra = channels;
  // A filterbank's refdm is that within its channels, at most.
  if (channels.count > 1) layout.observation->dm.reset();
  header.note({"nbits", "nifs", "barycentric", "ibeam", "rawdatafile"}, layout);
  return {.time_ns = mjd_to_ns(header.number("tstart").value_or(0))};
}

std::uint32_t keep_coarse_channel(const ReadOptions& options, FileLayout& layout) {
  FrequencyChannels& channels = layout.spectra.value();
  const std::uint32_t fine = channels.per_coarse_channel;
  const std::uint32_t coarse = options.channel.value_or(kAllChannels);
  layout.has_channels = fine > 0;
  if (coarse == kAllChannels || fine == 0) return 0;
  if (const std::uint32_t count = channels.count / fine; coarse >= count) {
    refuse_file(layout.name,
                fmt::format("it has no coarse channel {}.\nGive --channel from 0 to {}", coarse, count - 1));
  }
  channels = {fine, channels.frequency_hz(coarse * fine), channels.step_hz, fine};
  return coarse * fine;
}

std::string sigproc_telescope(std::int64_t id) {
  const auto* const found = std::ranges::find_if(kSigprocTelescopes, [&](const auto& row) { return row.first == id; });
  return found == kSigprocTelescopes.end() ? "" : std::string(found->second);
}

std::int32_t sigproc_telescope_id(std::string_view telescope) {
  const auto is_it = [&](const auto& row) { return boost::iequals(row.second, telescope); };
  const auto* const found = std::ranges::find_if(kSigprocTelescopes, is_it);
  return found == kSigprocTelescopes.end() ? 0 : found->first;
}

SigprocHeader& SigprocHeader::pointing(const Observation& observation) {
  return whole("telescope_id", sigproc_telescope_id(observation.telescope))
      .whole("machine_id", 0)
      .real("src_raj", to_sexagesimal(observation.ra_deg.value_or(0) / 15))
      .real("src_dej", to_sexagesimal(observation.dec_deg.value_or(0)));
}

SigprocHeader& SigprocHeader::word(std::string_view text) {
  std::size_t length = std::min(text.size(), kUsualSigprocText);
  // Never within a letter of UTF-8.
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  number(static_cast<std::int32_t>(length));
  bytes_ += text.substr(0, length);
  return *this;
}

}  // namespace dechirp
