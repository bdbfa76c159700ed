#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <utility>

#include "io/recordings/readers/readers.hpp"
#include "io/recordings/readers/sigmf_meta.hpp"
#include "io/recordings/readers/stamp_follower.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// Puts the captures in order, counts their starts from the file's first sample, and has one start there.
void cover_the_file(SigmfMeta& meta) {
  std::vector<SigmfCapture>& captures = meta.captures;
  const std::string& name = meta.layout.name;
  if (!std::ranges::is_sorted(captures, {}, &SigmfCapture::sample_start)) {
    spdlog::warn("{}: its captures are out of order; sorting them", name);
    std::ranges::stable_sort(captures, {}, &SigmfCapture::sample_start);
  }
  // The specification counts from core:offset, and some writers from 0.
  const std::int64_t origin = captures.front().sample_start >= meta.offset ? meta.offset : 0;
  for (SigmfCapture& capture : captures) capture.sample_start -= origin;

  if (const SigmfCapture first = captures.front(); first.sample_start > 0) {
    spdlog::warn("{}: no capture describes the first {} samples; taking them to lead up to the first one", name,
                 first.sample_start);
    SigmfCapture lead{.frequency_hz = first.frequency_hz};
    if (first.global_index) lead.global_index = std::max<std::int64_t>(*first.global_index - first.sample_start, 0);
    if (const auto rate_hz = meta.layout.sample_rate_hz) {
      lead.datetime_ns = seconds_after(first.datetime_ns, -first.sample_start / static_cast<long double>(*rate_hz));
    }
    captures.insert(captures.begin(), lead);
  }
  const auto is_tuned = [](const SigmfCapture& capture) { return capture.frequency_hz.has_value(); };
  if (std::ranges::any_of(captures, is_tuned) && !std::ranges::all_of(captures, is_tuned)) {
    spdlog::warn("{}: some captures have no core:frequency; each keeps that of the one before", name);
  }
}

class Sigmf final : public Container {
 public:
  Sigmf(SigmfMeta meta, ByteStream data, const StreamClaims& claims)
      : captures_(std::move(meta.captures)),
        datatype_(meta.datatype),
        data_(std::move(data)),
        stamps_(meta.layout, claims, {.unit_s = meta.time_unit_s, .jitter_s = kHostJitterS}),
        next_index_(meta.offset) {
    layout_ = std::move(meta.layout);
    if (const std::uint64_t trailing = meta.trailing_bytes; trailing > 0) {
      const std::uint64_t size = data_.left().value_or(0);
      if (size < trailing) refuse_file(data_.name(), "it is not a file as long as core:trailing_bytes");
      std::string name = data_.name();
      data_ = std::move(data_).part(std::move(name), size - trailing);
    }
    if (data_.peek(1).empty()) refuse_file(data_.name(), "it holds no samples");
    layout_.count_rows(data_);
  }

  std::optional<Segment> next_segment() override {
    if (next_ == captures_.size()) return std::nullopt;
    const SigmfCapture& capture = captures_[next_];
    data_.advance(capture.header_bytes);
    if (data_.peek(1).empty()) {
      spdlog::warn("{}: cut short: it ends before capture {} of {}, which starts at sample {}", data_.name(), next_ + 1,
                   captures_.size(), capture.sample_start);
      return std::nullopt;
    }
    refuse_another_stream(capture);
    Segment segment = capture.global_index ? stamps_.note(*capture.global_index, capture.datetime_ns)
                                           : stamps_.place(next_index_, capture.datetime_ns);
    segment.center_frequency_hz = capture.frequency_hz;
    left_ = std::numeric_limits<std::uint64_t>::max();
    if (++next_ < captures_.size()) {
      const std::int64_t samples = captures_[next_].sample_start - capture.sample_start;
      left_ = std::min<std::uint64_t>(samples, left_ / layout_.row_bytes()) * layout_.row_bytes();
      next_index_ = std::min(segment.index + samples, kMaxIndex);
    }
    return segment;
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::uint64_t got = data_.advance(std::min(count, left_), into);
    left_ -= got;
    return got;
  }

 private:
  /// A core:datetime is mostly read from the host's clock when a buffer arrives.
  static constexpr double kHostJitterS = 2e-3;

  void refuse_another_stream(const SigmfCapture& capture) const {
    std::string change;
    if (capture.datatype.value_or(datatype_) != datatype_) change = "the datatype to " + capture.datatype->name();
    if (capture.num_channels.value_or(layout_.channels) != layout_.channels) change = "the number of channels";
    if (capture.sample_rate_hz && capture.sample_rate_hz != layout_.sample_rate_hz) {
      change = fmt::format("the sample rate to {} Hz", *capture.sample_rate_hz);
    }
    if (change.empty()) return;
    refuse_file(layout_.name, fmt::format("capture {} changes {}.\nSplit the recording at sample {}", next_ + 1, change,
                                          capture.sample_start));
  }

  std::vector<SigmfCapture> captures_;
  Datatype datatype_;
  ByteStream data_;
  StampFollower stamps_;
  std::size_t next_ = 0;
  /// Where a capture without core:global_index or core:datetime starts.
  std::int64_t next_index_;
  /// Bytes of this capture.
  std::uint64_t left_ = 0;
};

}  // namespace

ContainerPtr open_sigmf(ByteStream meta, const ReadOptions& options, const OpenFile& open_beside) {
  const std::string usual = std::filesystem::path(meta.name()).filename().replace_extension(".sigmf-data");
  SigmfMeta read = read_sigmf_meta(std::move(meta));
  cover_the_file(read);
  ByteStream data = open_beside(read.dataset.empty() ? usual : read.dataset);
  return std::make_unique<Sigmf>(std::move(read), std::move(data), options.claims);
}

}  // namespace dechirp
