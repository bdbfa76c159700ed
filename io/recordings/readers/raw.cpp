#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

constexpr Datatype kRtlSdrFormat{{StoredType::Kind::offset_integer}};
constexpr double kRtlSdrRateHz = 2.048e6;
constexpr std::size_t kRtlTcpGreetingBytes = 12;

class SingleSegment final : public Container {
 public:
  SingleSegment(ByteStream stream, FileLayout layout, const Segment& segment)
      : stream_(std::move(stream)), segment_(segment) {
    layout_ = std::move(layout);
    layout_.count_rows(stream_);
    if (stream_.is_named_file()) layout_.header_bytes = stream_.position();
    if (stream_.peek(1).empty()) refuse_file(stream_.name(), "it ends with its header, and holds no samples");
  }

  std::optional<Segment> next_segment() override { return std::exchange(segment_, std::nullopt); }
  std::uint64_t advance(std::uint64_t count, std::byte* into) override { return stream_.advance(count, into); }

 private:
  ByteStream stream_;
  std::optional<Segment> segment_;
};

std::optional<Datatype> settle_datatype(const std::string& name, const NameFacts& named, const StreamClaims& claims) {
  if (claims.forced.format) {
    const Datatype forced = Datatype::of(*claims.forced.format);
    if (named.datatype.value_or(forced) != forced) {
      spdlog::warn("{}: reading it as {}, though its name suggests {}", name, forced.name(), named.datatype->name());
    }
    return forced;
  }
  if (named.datatype) return named.datatype;
  const std::optional<SampleFormat> assumed = claims.assumed.format;
  if (named.values && (!assumed || StoredType::of(assumed->component) != *named.values)) {
    refuse_file(name, fmt::format("its extension gives the type of its values, but not whether they are pairs of I and "
                                  "Q.\nGive --format c{0} if so, and otherwise --format r{0}",
                                  named.values->name()));
  }
  return assumed ? std::optional(Datatype::of(*assumed)) : std::nullopt;
}

/// A number such as the 4 MHz of L1_4MHz.bin may be a rate, a frequency or a bandwidth.
void warn_of_unexplained(const std::string& name, const NameFacts& named, const StreamClaims& claims) {
  if (named.stream.sample_rate_hz || claims.forced.sample_rate_hz || !claims.assumed.sample_rate_hz) return;
  const std::optional<double> center_hz =
      claims.settle(&StreamFacts::center_frequency_hz, named.stream.center_frequency_hz);
  const auto is_rate = [&](double hz) { return hz == claims.assumed.sample_rate_hz; };
  const auto other = std::ranges::find_if(named.quantities_hz, [&](double hz) { return hz != center_hz; });
  if (other == named.quantities_hz.end() || std::ranges::any_of(named.quantities_hz, is_rate)) return;
  spdlog::warn(
      "{}: its name does not say what its {} Hz is, so it is read at {} samples/s; --rate and --frequency say "
      "otherwise",
      name, *other, *claims.assumed.sample_rate_hz);
}

}  // namespace

ContainerPtr open_rest(ByteStream stream, FileLayout layout, const Segment& segment) {
  return std::make_unique<SingleSegment>(std::move(stream), std::move(layout), segment);
}

ContainerPtr open_raw(ByteStream stream, const ReadOptions& options) {
  const StreamClaims& claims = options.claims;
  const NameFacts named = read_file_name(stream.name());
  std::optional<double> rate_hz = claims.settle(&StreamFacts::sample_rate_hz, named.stream.sample_rate_hz);
  std::optional<Datatype> format = settle_datatype(stream.name(), named, claims);
  if (options.assume_rtl_sdr && format.value_or(kRtlSdrFormat) == kRtlSdrFormat && !(format && rate_hz)) {
    format = kRtlSdrFormat;
    rate_hz = rate_hz.value_or(kRtlSdrRateHz);
    spdlog::warn("{}: taking it for rtl_sdr's output, cu8 at {} samples/s; --format and --rate say otherwise",
                 stream.name(), *rate_hz);
  }
  if (!format) {
    refuse_file(stream.name(),
                fmt::format("bare samples do not state their format.\nGive --format or input.format: one of {}",
                            sample_format_names()));
  }
  warn_of_unexplained(stream.name(), named, claims);
  if (format == kRtlSdrFormat && stream.peek(4) == "RTL0") stream.advance(kRtlTcpGreetingBytes);

  FileLayout layout{.name = stream.name(),
                    .kind = "bare samples",
                    .type = format->type,
                    .is_complex = format->is_complex,
                    .channels = claims.settle(&StreamFacts::channels, named.stream.channels).value_or(1),
                    .sample_rate_hz = rate_hz};
  // A configuration's spectra do not describe a file that is known to hold another kind of sample. Where its own
  // format has been overridden, they are taken for powers, as those of the presets are.
  const bool is_as_assumed =
      claims.assumed.format.value_or(SampleFormat{.is_complex = false}).is_complex == format->is_complex;
  layout.spectra = is_as_assumed ? claims.settle(&StreamFacts::spectra) : claims.forced.spectra;
  return open_rest(std::move(stream), std::move(layout), {0, named.time_ns, named.stream.center_frequency_hz});
}

}  // namespace dechirp
