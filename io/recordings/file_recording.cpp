#include "io/recordings/file_recording.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/recordings/utc.hpp"
#include "signal/transpose.hpp"

namespace dechirp {
namespace {

/// Bounds the memory of a read, however many channels a row has.
constexpr std::size_t kMaxReadBytes = 16 << 20;
/// Keeps a count of bytes from overflowing.
constexpr std::uint64_t kMaxSkipBytes = std::uint64_t{1} << 60;

}  // namespace

FileRecording::FileRecording(std::unique_ptr<Container> container, const ReadOptions& options)
    : container_(std::move(container)), claims_(options.claims) {
  settle_layout(options);
  settle_spectra();
  seek(options);
  info_.center_frequency_hz = here().center_frequency_hz;
  info_.time_ns = here().time_ns;
  if (const auto rows = layout().rows) {
    const auto stored = static_cast<std::int64_t>(std::min<std::uint64_t>(*rows, kMaxIndex));
    info_.samples = std::max<std::int64_t>(std::min(stored - rows_passed_, end_ - position_), 0);
  } else if (options.duration_s) {
    info_.samples = end_ - position_;
  }
}

void FileRecording::settle_layout(const ReadOptions& options) {
  const FileLayout& file = layout();
  info_ = {.format = {file.type.component(), file.is_complex},
           .channels = file.channels,
           .sample_rate_hz = claims_.settle(&StreamFacts::sample_rate_hz, file.sample_rate_hz),
           .lower_sideband = file.lower_sideband,
           .origin = file.rows ? SourceInfo::Origin::stored : SourceInfo::Origin::pipe,
           .spectra = file.spectra,
           .observation = file.observation};
  if (file.channels > kMaxChannels) {
    refuse_file(file.name, fmt::format("it has {} channels, and the limit is {}", file.channels, kMaxChannels));
  }
  const SampleFormat format = claims_.forced.format.value_or(info_.format);
  const std::uint32_t channels = claims_.forced.channels.value_or(info_.channels);
  if (format != info_.format || channels != info_.channels) {
    refuse_file(file.name, fmt::format("the {} header gives {} channel(s) of {}, not {} of {}.\nLeave the format and "
                                       "channels out",
                                       file.kind, info_.channels, info_.format.name(), channels, format.name()));
  }
  if (options.channel.value_or(kAllChannels) != kAllChannels && !file.has_channels) {
    refuse_file(file.name,
                "only GUPPI and PSRDADA files have frequency channels to choose from, and filterbanks of known coarse "
                "channels, so leave --channel out");
  }
}

/// The command line may put the channels at other frequencies.
void FileRecording::settle_spectra() {
  const StreamFacts& forced = claims_.forced;
  if (forced.spectra) {
    if (!info_.spectra || info_.spectra->count != forced.spectra->count) {
      refuse_file(layout().name,
                  fmt::format("the {} header gives {} frequency channels, not {}.\nLeave input.spectra out",
                              layout().kind, info_.spectra ? info_.spectra->count : 0, forced.spectra->count));
    }
    info_.spectra = forced.spectra;
  }
  if (!info_.spectra) return;
  if (layout().row_bytes() > kMaxSampleBytes) refuse_file(layout().name, "a spectrum is over the limit of 2 GiB");
  if (forced.center_frequency_hz) {
    info_.spectra->first_frequency_hz += *forced.center_frequency_hz - info_.spectra->middle_hz();
  }
}

void FileRecording::seek(const ReadOptions& options) {
  const auto samples_in = [&](double seconds) -> std::int64_t {
    if (!info_.sample_rate_hz)
      refuse_file(layout().name, "--start and --duration need its sample rate.\nGive that too");
    return std::llround(std::min(seconds * *info_.sample_rate_hz, static_cast<double>(kMaxIndex)));
  };
  const std::int64_t start = options.start_s > 0 ? samples_in(options.start_s) : 0;
  if (options.duration_s) end_ = std::min(start + samples_in(*options.duration_s), kMaxIndex);
  while (find_segment() && position_ < start) advance(start - position_, nullptr);
  if (ended_ || position_ >= end_) refuse_stretch();
}

bool FileRecording::find_segment() {
  if (in_segment_ || ended_) return in_segment_;
  const std::optional<Segment> next = container_->next_segment();
  ended_ = !next;
  if (!next) return false;
  const std::int64_t jump = next->index - index_.value_or(next->index);
  position_ = std::min(position_ + std::max<std::int64_t>(jump, 0), kMaxIndex);
  // After a step back, the old time says nothing of the new indices.
  if (next->time_ns || jump < 0) stated_ = {next->index, next->time_ns, stated_.center_frequency_hz};
  if (next->center_frequency_hz) stated_.center_frequency_hz = next->center_frequency_hz;
  if (!first_center_hz_) first_center_hz_ = next->center_frequency_hz;
  if (info_.spectra && stated_.center_frequency_hz != first_center_hz_) {
    refuse_file(layout().name, fmt::format("it is retuned at index {}, which a stream of spectra cannot be.\nSplit the "
                                           "recording there",
                                           next->index));
  }
  index_ = next->index;
  in_segment_ = true;
  return true;
}

std::int64_t FileRecording::advance(std::int64_t count, std::byte* into) {
  const std::size_t row_bytes = layout().row_bytes();
  const std::uint64_t wanted = std::min<std::uint64_t>(count, kMaxSkipBytes / row_bytes) * row_bytes;
  const std::uint64_t got = container_->advance(wanted, into);
  in_segment_ = got == wanted;
  if (got % row_bytes != 0) {
    spdlog::warn(
        "{}: ignoring a partial sample at the end ({} of {} bytes); the recording is cut short or has "
        "another format",
        layout().name, got % row_bytes, row_bytes);
  }
  const auto rows = static_cast<std::int64_t>(got / row_bytes);
  index_ = index_.value_or(0) + rows;
  if (index_ > kMaxIndex) refuse_file(layout().name, fmt::format("its samples run past the last index, {}", kMaxIndex));
  position_ += rows;
  rows_passed_ += rows;
  return rows;
}

Segment FileRecording::here() const {
  Segment now{index_.value_or(0), std::nullopt,
              claims_.settle(&StreamFacts::center_frequency_hz, stated_.center_frequency_hz)};
  // A frequency that the user forces stands for the file's first, and retunes keep their steps.
  if (claims_.forced.center_frequency_hz && stated_.center_frequency_hz && first_center_hz_) {
    now.center_frequency_hz = *claims_.forced.center_frequency_hz + (*stated_.center_frequency_hz - *first_center_hz_);
  }
  if (info_.spectra) now.center_frequency_hz = info_.spectra->middle_hz();
  const long double since = now.index - stated_.index;
  if (since == 0 || info_.sample_rate_hz)
    now.time_ns = seconds_after(stated_.time_ns, since / info_.sample_rate_hz.value_or(1));
  return now;
}

FileRecording::Run FileRecording::next_run(std::int64_t count, std::byte* into) {
  while (position_ < end_ && find_segment() && position_ < end_) {
    const Run run{here(), advance(std::min(count, end_ - position_), into)};
    gave_samples_ |= run.samples > 0;
    if (run.samples > 0) return run;
  }
  if (!gave_samples_) refuse_stretch();
  if (position_ < end_ && end_ < kMaxIndex) {
    spdlog::warn("{}: it ends {} samples before --duration does", layout().name,
                 std::exchange(end_, position_) - position_);
  }
  if (!ended_ && end_ == kMaxIndex) refuse_file(layout().name, fmt::format("it spans more than {} samples", kMaxIndex));
  return {here()};
}

void FileRecording::refuse_stretch() const {
  if (!ended_) refuse_file(layout().name, "it has no samples in the stretch that --start and --duration pick");
  if (rows_passed_ == 0) refuse_file(layout().name, "it holds no samples");
  refuse_file(layout().name,
              fmt::format("it ends after {} s, before --start", position_ / info_.sample_rate_hz.value_or(1)));
}

std::span<const std::byte> FileRecording::to_wire(std::size_t rows) {
  const FileLayout& file = layout();
  const std::size_t size = file.sample_bytes();
  for (std::size_t row = 0; file.row_channels > 1 && row < rows; ++row) {
    std::memmove(&stored_[row * size], &stored_[(row * file.row_channels + file.row_channel) * size], size);
  }
  if (file.spectra && file.interleaved_channels > 1) {
    const std::size_t value_bytes = size / file.channels / file.spectra->count;
    const std::size_t step = value_bytes * file.interleaved_channels;
    converted_.resize(stored_.size());
    for (std::size_t at = 0; at < rows * size; at += step * file.spectra->count) {
      transpose(&stored_[at], step, file.spectra->count, file.interleaved_channels, value_bytes, &converted_[at]);
    }
    stored_.swap(converted_);
  }
  const std::span<const std::byte> stored(stored_.data(), rows * size);
  if (file.type.is_wire_type()) return stored;
  converted_.resize(rows * info_.sample_bytes());
  file.type.convert(stored, converted_.data());
  return converted_;
}

std::size_t FileRecording::block_samples(std::size_t count) const {
  return std::max<std::size_t>(std::min(count, kMaxReadBytes / layout().row_bytes()), 1);
}

Block FileRecording::read(std::size_t count) {
  count = block_samples(count);
  stored_.resize(std::max(stored_.size(), count * layout().row_bytes()));
  const Run run = next_run(static_cast<std::int64_t>(count), stored_.data());
  return {to_wire(run.samples), run.start.index, run.start.time_ns, run.start.center_frequency_hz};
}

FileRecording::Run FileRecording::skip(std::int64_t most) { return next_run(most, nullptr); }

}  // namespace dechirp
