#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "dechirp/error.hpp"
#include "io/recordings/readers/dada_frames.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// A segment runs on through all the frames whose OBS_OFFSET follows on, since a frame may end inside a sample.
class Dada final : public Container {
 public:
  Dada(ByteStream stream, const ReadOptions& options)
      : frames_(std::move(stream)), shape_(read_dada_shape(frames_.header())) {
    describe(options);
    start_observation(0);
    waiting_ = Segment{0, time_ns(), center_hz_};
    if (!waiting_->time_ns && !start_.empty()) {
      spdlog::warn("{}: cannot tell the time from UTC_START \"{}\"", layout_.name, printable(start_));
    }
  }

  [[nodiscard]] Coding coding() const { return shape_.coding; }

  std::optional<Segment> next_segment() override {
    if (failure_) std::rethrow_exception(failure_);
    in_segment_ = waiting_.has_value();
    return std::exchange(waiting_, std::nullopt);
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    std::uint64_t done = 0;
    while (in_segment_ && done < count) {
      done += pass(count - done, into != nullptr ? into + done : nullptr);
      try {
        if (done < count) in_segment_ = frames_.next() && follows_on();
      } catch (const InputError&) {
        // The samples that have just been read are still good.
        failure_ = std::current_exception();
        in_segment_ = false;
      }
    }
    return done;
  }

 private:
  void describe(const ReadOptions& options) {
    const Keywords& header = frames_.header();
    layout_ = {.name = header.file(),
               .kind = "PSRDADA",
               .type = shape_.datatype.type,
               .is_complex = shape_.datatype.is_complex,
               .channels = shape_.polarizations,
               .row_channels = shape_.channels,
               .row_channel = choose_frequency_channel(header.file(), shape_.channels, options),
               .has_channels = true,
               .values_per_byte = shape_.values_per_byte};
    if (shape_.bandwidth_hz != 0) layout_.lower_sideband = shape_.bandwidth_hz < 0;
    const double implied_hz = std::abs(shape_.bandwidth_hz) / shape_.channels * (layout_.is_complex ? 1 : 2);
    layout_.sample_rate_hz = sampling_rate_hz(header, "TSAMP", 1e-6, implied_hz);
    if (layout_.row_channel == kAllChannels) {
      take_whole_band(header.megahertz("FREQ").value_or(0), shape_.bandwidth_hz, shape_.channels, layout_);
    }
    layout_.observation = observation_in(header, "SOURCE", "TELESCOPE", "RA", "DEC");
    if (const auto bytes = frames_.bytes()) layout_.rows = static_cast<std::uint64_t>(rows_in(*bytes));
    header.note({"SOURCE", "TELESCOPE", "INSTRUMENT", "NCHAN"}, layout_);
    if (frames_.files() > 1) layout_.notes.emplace_back("files", std::to_string(frames_.files()));
    if (shape_.values_per_byte > 1) {
      spdlog::warn(
          "{}: PSRDADA does not say how values share a byte; taking the first from its highest bits{}", layout_.name,
          layout_.is_complex ? ". If I is in the lowest, the band is mirrored, which --set input.sideband undoes" : "");
    }
  }

  [[nodiscard]] long double rows_in(std::int64_t bytes) const {
    return static_cast<long double>(bytes) * shape_.values_per_byte / layout_.row_bytes();
  }

  [[nodiscard]] std::optional<double> stated_center_hz() const {
    const std::optional<double> middle_hz = frames_.header().megahertz("FREQ");
    if (!middle_hz || layout_.spectra) return middle_hz;
    if (shape_.bandwidth_hz == 0 && (!layout_.is_complex || shape_.channels > 1)) {
      frames_.header().reject("BW", "a bandwidth in MHz");
    }
    // FREQ is the middle of the band, and real samples have their 0 Hz at its edge.
    return channel_center_hz(*middle_hz, shape_.bandwidth_hz, layout_.row_channel, shape_.channels) -
           (layout_.is_complex ? 0 : shape_.bandwidth_hz / shape_.channels / 2);
  }

  [[nodiscard]] std::int64_t stated_offset() const { return frames_.header().whole("OBS_OFFSET", 0, kMaxIndex, 0); }

  /// Of the next byte.
  [[nodiscard]] std::optional<std::int64_t> time_ns() const {
    if (!layout_.sample_rate_hz) return std::nullopt;
    return seconds_after(parse_utc_ns(start_), rows_in(offset_) / *layout_.sample_rate_hz + start_fraction_s_);
  }

  /// Of the next byte.
  [[nodiscard]] long double index() const { return first_index_ + rows_in(offset_ - first_offset_); }

  void start_observation(std::int64_t index) {
    start_ = frames_.header().text("UTC_START");
    start_fraction_s_ = frames_.header().number("PICOSECONDS").value_or(0) * 1e-12L;
    center_hz_ = stated_center_hz();
    offset_ = frame_offset_ = first_offset_ = stated_offset();
    first_index_ = index;
  }

  std::uint64_t pass(std::uint64_t count, std::byte* into = nullptr) {
    const std::uint64_t got = frames_.advance(count, into);
    offset_ += static_cast<std::int64_t>(got);
    return got;
  }

  /// At the start of a frame: whether it continues the segment. If not, its own segment is left waiting.
  bool follows_on() {
    const Keywords& header = frames_.header();
    if (read_dada_shape(header) != shape_) {
      refuse_file(header.file(),
                  "a later header changes the type, layout or rate of the samples.\nSplit the recording there");
    }
    const std::int64_t offset = stated_offset();
    const std::int64_t before = std::exchange(frame_offset_, offset);
    const long double reached = std::floor(index());
    if (header.text("UTC_START") != start_ || offset < before) {
      const std::optional<std::int64_t> reached_ns = time_ns();
      start_observation(0);
      const std::optional<std::int64_t> start_ns = time_ns();
      const long double gap =
          reached_ns && start_ns ? std::round((*start_ns - *reached_ns) * 1e-9L * *layout_.sample_rate_hz) : -1;
      // Any other starts again from 0, which is a new epoch.
      if (gap >= 0 && reached + gap <= kMaxIndex) first_index_ = static_cast<std::int64_t>(reached + gap);
    } else if (offset <= offset_) {
      if (offset == before && offset < offset_ && !std::exchange(warned_, true)) {
        spdlog::warn("{}: OBS_OFFSET stays at {}; taking such frames to be consecutive", header.file(), offset);
      }
      // With OBS_OVERLAP, a frame starts with the last bytes of the one before.
      if (offset > before) pass(std::exchange(offset_, offset) - offset);
      if (stated_center_hz() == center_hz_) return true;
    } else {
      spdlog::warn("{}: {} bytes of the observation are missing before OBS_OFFSET {}", header.file(), offset - offset_,
                   offset);
      offset_ = offset;
    }
    while (index() != std::floor(index()) && pass(1) == 1) continue;
    if (index() > kMaxIndex) header.reject("OBS_OFFSET", "near the one before");
    center_hz_ = stated_center_hz();
    waiting_ = Segment{static_cast<std::int64_t>(index()), time_ns(), center_hz_};
    return false;
  }

  DadaFrames frames_;
  DadaShape shape_;
  /// UTC_START and PICOSECONDS.
  std::string start_;
  long double start_fraction_s_ = 0;
  std::optional<double> center_hz_;
  /// In bytes from that time: of the observation's first frame here, of this frame, and of the next byte.
  std::int64_t first_offset_ = 0;
  std::int64_t frame_offset_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t first_index_ = 0;

  std::optional<Segment> waiting_;
  bool in_segment_ = false;
  bool warned_ = false;
  std::exception_ptr failure_;
};

}  // namespace

ContainerPtr open_dada(ByteStream stream, const ReadOptions& options) {
  auto dada = std::make_unique<Dada>(std::move(stream), options);
  const Coding coding = dada->coding();
  return unpacked(std::move(dada), coding);
}

}  // namespace dechirp
