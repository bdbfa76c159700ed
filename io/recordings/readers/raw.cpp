#include <spdlog/spdlog.h>

#include <array>
#include <utility>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

constexpr SampleFormat kRtlSdrFormat{Component::u8};
constexpr double kRtlSdrRateHz = 2.048e6;
constexpr std::size_t kRtlTcpGreetingBytes = 12;
constexpr std::array kFormatExtensions{std::pair{".cu8", Component::u8},   std::pair{".cs8", Component::i8},
                                       std::pair{".ci8", Component::i8},   std::pair{".cs16", Component::i16},
                                       std::pair{".ci16", Component::i16}, std::pair{".cf32", Component::f32},
                                       std::pair{".fc32", Component::f32}, std::pair{".cfile", Component::f32}};

class SingleSegment final : public Container {
 public:
  SingleSegment(ByteStream stream, FileLayout layout, const Segment& segment)
      : stream_(std::move(stream)), segment_(segment) {
    layout_ = std::move(layout);
    layout_.count_rows(stream_);
    if (stream_.peek(1).empty()) refuse_file(stream_.name(), "it ends with its header, and holds no samples");
  }

  std::optional<Segment> next_segment() override { return std::exchange(segment_, std::nullopt); }
  std::uint64_t advance(std::uint64_t count, std::byte* into) override { return stream_.advance(count, into); }

 private:
  ByteStream stream_;
  std::optional<Segment> segment_;
};

/// An extension is only a habit, so whatever else is known outranks it.
std::optional<SampleFormat> heed_extension(const std::string& name, std::optional<SampleFormat> known) {
  const std::string extension = lower_case_extension(name);
  for (const auto& [usual, component] : kFormatExtensions) {
    if (extension != usual) continue;
    const SampleFormat suggested{component};
    if (!known) return suggested;
    if (known != suggested)
      spdlog::warn("{}: reading it as {}, though its name suggests {}", name, known->name(), suggested.name());
  }
  return known;
}

}  // namespace

ContainerPtr open_rest(ByteStream stream, FileLayout layout, const Segment& segment) {
  return std::make_unique<SingleSegment>(std::move(stream), std::move(layout), segment);
}

ContainerPtr open_raw(ByteStream stream, const ReadOptions& options) {
  const StreamClaims& claims = options.claims;
  const NameFacts named = read_file_name(stream.name());
  std::optional<double> rate_hz = claims.settle(&StreamFacts::sample_rate_hz, named.stream.sample_rate_hz);
  auto format = heed_extension(stream.name(), claims.settle(&StreamFacts::format, named.stream.format));
  if (options.assume_rtl_sdr && format.value_or(kRtlSdrFormat) == kRtlSdrFormat && !(format && rate_hz)) {
    format = kRtlSdrFormat;
    rate_hz = rate_hz.value_or(kRtlSdrRateHz);
    spdlog::warn("{}: taking it for rtl_sdr's output, cu8 at {} samples/s; --format and --rate say otherwise",
                 stream.name(), *rate_hz);
  }
  if (!format) {
    refuse_file(stream.name(), fmt::format("bare samples do not state their format.\nGive input.format, or --format to "
                                           "dechirp feed and dechirp info: one of {}",
                                           sample_format_names()));
  }
  if (format == kRtlSdrFormat && stream.peek(4) == "RTL0") stream.advance(kRtlTcpGreetingBytes);

  FileLayout layout{.name = stream.name(),
                    .kind = "bare samples",
                    .type = StoredType::of(format->component),
                    .is_complex = format->is_complex,
                    .channels = claims.settle(&StreamFacts::channels, named.stream.channels).value_or(1),
                    .sample_rate_hz = rate_hz};
  return open_rest(std::move(stream), std::move(layout), {0, named.time_ns, named.stream.center_frequency_hz});
}

}  // namespace dechirp
