#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/recordings/readers/psrfits_subints.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// Leaves `file` at its SUBINT table.
Keywords take_psrfits_header(FitsFile& file) {
  Keywords header = file.header({"OBS_MODE", "OBSFREQ", "SRC_NAME", "TELESCOP", "BACKEND", "FRONTEND", "IBEAM", "RA",
                                 "DEC", "STT_IMJD", "STT_SMJD", "STT_OFFS"});
  const std::string mode = header.text("OBS_MODE");
  if (mode == "PSR" || mode == "CAL" || mode == "FOLD") {
    refuse_file(header.file(), fmt::format("it is fold-mode PSRFITS (OBS_MODE {}), whose profiles cannot be searched."
                                           "\nGive the observation's search-mode file",
                                           mode));
  }
  if (file.move_to_table("SUBINT")) return header;
  refuse_file(header.file(), mode.empty()
                                 ? "it is a FITS file, but not PSRFITS: it has no SUBINT table.\nConvert it to "
                                   "SIGPROC, SigMF or bare samples"
                                 : "it is cut short or damaged before its SUBINT table");
}

/// Each row of SUBINT is a segment, placed by its OFFS_SUB.
class Psrfits final : public Container {
 public:
  explicit Psrfits(const ByteStream& stream)
      : file_(stream),
        primary_(take_psrfits_header(file_)),
        table_(file_.header({"TBIN", "CHAN_BW", "NSUBOFFS", "NBITS", "NPOL", "POL_TYPE", "NSBLK"})),
        subints_(file_),
        centre_column_(file_.column("OFFS_SUB")),
        end_(subints_.count_spectra(stream.left().value_or(0))) {
    layout_ = {.name = stream.name(),
               .kind = "PSRFITS",
               .type = StoredType::of(Component::f32),
               .is_complex = false,
               .sample_rate_hz = sampling_rate_hz(table_, "TBIN", 1, {}),
               .rows = end_};
    if (end_ == 0) refuse_file(layout_.name, "it holds no whole spectrum");
    if (!layout_.sample_rate_hz) table_.reject("TBIN", "a sampling interval above 0");
    row_s_ = static_cast<double>(subints_.spectra_per_row()) / *layout_.sample_rate_hz;
    layout_.spectra = read_channels();
    layout_.observation = observation_in(primary_, "SRC_NAME", "TELESCOP", "RA", "DEC");
    primary_.note({"BACKEND", "FRONTEND", "IBEAM"}, layout_);
    table_.note({"NBITS", "NPOL", "POL_TYPE"}, layout_);
    centre_s_ = centre_s(0);
    start_ns_ = start_time_ns();
  }

  std::optional<Segment> next_segment() override {
    const std::int64_t per_row = subints_.spectra_per_row();
    while (++row_ * per_row < end_) {
      if (row_ > 0) index_ = std::min(index_ + steps_to_row() * per_row, kMaxIndex);
      done_ = 0;
      in_row_ = std::min(per_row, end_ - row_ * per_row);
      if (subints_.enter(row_)) {
        return Segment{index_, seconds_after(start_ns_, static_cast<long double>(index_) / per_row * row_s_)};
      }
      if (!std::exchange(warned_of_weights_, true)) {
        spdlog::warn("{}: row {} has no channel with any weight; such rows are left out", layout_.name, row_ + 1);
      }
    }
    return std::nullopt;
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    // Keeps the values in cache from one step of their conversion to the next.
    constexpr std::size_t kBytesAtOnce = 128 << 10;
    const std::size_t row_bytes = layout_.row_bytes();
    const auto wanted = static_cast<std::int64_t>(std::min<std::uint64_t>(count / row_bytes, in_row_ - done_));
    const auto step = static_cast<std::int64_t>(std::max<std::size_t>(kBytesAtOnce / row_bytes, 1));
    for (std::int64_t got = 0; into != nullptr && got < wanted; got += step) {
      if (!subints_.read(done_ + got, std::min(step, wanted - got), into + got * row_bytes)) {
        refuse_file(layout_.name, fmt::format("damaged: row {} cannot be read", row_ + 1));
      }
    }
    done_ += wanted;
    return wanted * row_bytes;
  }

 private:
  /// DAT_FREQ is often in single precision, so CHAN_BW gives the step where the two agree.
  [[nodiscard]] FrequencyChannels read_channels() const {
    const std::uint32_t count = subints_.channels();
    const double stated_hz = table_.megahertz("CHAN_BW").value_or(0);
    const double middle_hz = primary_.megahertz("OBSFREQ").value_or(0);
    FrequencyChannels channels{count, middle_hz - stated_hz * (count - 1) / 2, stated_hz};
    std::vector<double> mhz(count);
    const std::optional<FitsFile::Column> column = file_.column("DAT_FREQ");
    if (column && column->elements >= count && file_.read(*column, 0, 0, mhz) && mhz.front() > 0 && mhz.back() > 0 &&
        std::max(mhz.front(), mhz.back()) * 1e6 < kMaxStreamHz) {
      const double span_hz = (mhz.back() - mhz.front()) * 1e6;
      const double rounding_hz = 0x1p-22 * std::max(mhz.front(), mhz.back()) * 1e6;
      channels.first_frequency_hz = mhz.front() * 1e6;
      channels.step_hz = count == 1 ? stated_hz : std::copysign(stated_hz, span_hz);
      if (std::abs(channels.step_hz * (count - 1) - span_hz) > rounding_hz) channels.step_hz = span_hz / (count - 1);
      for (std::uint32_t channel = 0; channel < count; ++channel) {
        const double error_hz = std::abs(mhz[channel] * 1e6 - channels.frequency_hz(channel));
        if (!(error_hz <= std::abs(channels.step_hz) / 4 + rounding_hz)) {
          refuse_file(layout_.name, "its channels are not evenly spaced.\nSplit it into bands whose channels are");
        }
      }
    }
    if (count == 1) return series_band(channels.first_frequency_hz, channels.step_hz, layout_.sample_rate_hz);
    if (channels.step_hz == 0) table_.reject("CHAN_BW", "the step from one channel to the next, in MHz");
    return channels;
  }

  /// The middle of a row, in seconds from the start of the observation; 0 if that is not known.
  [[nodiscard]] double centre_s(std::int64_t row) const {
    double seconds = 0;
    if (centre_column_) file_.read(*centre_column_, row, 0, std::span(&seconds, 1));
    return seconds > 0 && seconds < 1e9 ? seconds : 0;
  }

  /// A later file of an observation has the first one's start, and counts the rows before its own. Not every writer
  /// keeps that count, nor puts OFFS_SUB in the middle.
  [[nodiscard]] std::optional<std::int64_t> start_time_ns() const {
    const double counted_s = table_.number("NSUBOFFS").value_or(0) * row_s_;
    const double timed_s = centre_s_ - row_s_ / 2;
    const bool is_counted = centre_s_ == 0 || std::abs(timed_s - counted_s) < 0.51 * row_s_;
    const auto second_ns =
        seconds_after(mjd_to_ns(primary_.number("STT_IMJD").value_or(0)), primary_.number("STT_SMJD").value_or(0));
    return seconds_after(second_ns, primary_.number("STT_OFFS").value_or(0) + (is_counted ? counted_s : timed_s));
  }

  /// 1, unless rows are missing. A time that the next row does not bear out is damage, and no gap.
  std::int64_t steps_to_row() {
    const double here_s = centre_s(row_);
    const bool is_last = (row_ + 1) * subints_.spectra_per_row() >= end_;
    double steps = centre_s_ > 0 ? std::round((here_s - centre_s_) / row_s_) : 1;
    if (steps < 1 || steps * subints_.spectra_per_row() > kMaxIndex) steps = 1;
    if (steps > 1 && !is_last && centre_s(row_ + 1) <= here_s) steps = 1;
    if (steps > 1) spdlog::warn("{}: {} row(s) are missing before row {}", layout_.name, steps - 1, row_ + 1);
    centre_s_ = centre_s_ > 0 ? centre_s_ + steps * row_s_ : here_s;
    // Following the file's own times keeps the rounding of TBIN from adding up.
    if (std::abs(here_s - centre_s_) < row_s_ / 4) centre_s_ = here_s;
    return static_cast<std::int64_t>(steps);
  }

  FitsFile file_;
  Keywords primary_;
  Keywords table_;
  PsrfitsSubints subints_;
  std::optional<FitsFile::Column> centre_column_;
  /// The spectra that are stored.
  std::int64_t end_;
  double row_s_ = 1;
  std::optional<std::int64_t> start_ns_;

  /// The row that is being read, where it lies, and its spectra.
  std::int64_t row_ = -1;
  std::int64_t index_ = 0;
  double centre_s_ = 0;
  std::int64_t in_row_ = 0;
  std::int64_t done_ = 0;
  bool warned_of_weights_ = false;
};

}  // namespace

bool starts_as_fits(ByteStream& stream) { return stream.peek(10) == "SIMPLE  = "; }

ContainerPtr open_psrfits(const ByteStream& stream) { return std::make_unique<Psrfits>(stream); }

}  // namespace dechirp
