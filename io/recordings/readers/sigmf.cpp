#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <utility>

#include "io/recordings/readers/readers.hpp"
#include "io/recordings/readers/sigmf_meta.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// Puts the captures in order, counts their starts from the file's first sample, and has one start there.
void cover_the_file(SigmfMeta& meta) {
  std::vector<SigmfCapture>& captures = meta.captures;
  const std::string& name = meta.layout.name;
  if (captures.empty()) captures.emplace_back();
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
  Sigmf(SigmfMeta meta, ByteStream data)
      : captures_(std::move(meta.captures)), data_(std::move(data)), next_index_(meta.offset) {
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
    const std::int64_t index = capture.global_index.value_or(next_index_);
    left_ = std::numeric_limits<std::uint64_t>::max();
    if (++next_ < captures_.size()) {
      const std::int64_t samples = captures_[next_].sample_start - capture.sample_start;
      left_ = samples * layout_.row_bytes();
      next_index_ = std::min(index + samples, kMaxIndex);
    }
    return Segment{index, capture.datetime_ns, capture.frequency_hz};
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    const std::uint64_t got = data_.advance(std::min(count, left_), into);
    left_ -= got;
    return got;
  }

 private:
  std::vector<SigmfCapture> captures_;
  ByteStream data_;
  std::size_t next_ = 0;
  /// Where a capture without core:global_index starts.
  std::int64_t next_index_;
  /// Bytes of this capture.
  std::uint64_t left_ = 0;
};

}  // namespace

ContainerPtr open_sigmf(ByteStream meta, const std::function<ByteStream(const std::string&)>& open_beside) {
  const std::string usual = std::filesystem::path(meta.name()).filename().replace_extension(".sigmf-data");
  SigmfMeta read = read_sigmf_meta(std::move(meta));
  cover_the_file(read);
  ByteStream data = open_beside(read.dataset.empty() ? usual : read.dataset);
  return std::make_unique<Sigmf>(std::move(read), std::move(data));
}

}  // namespace dechirp
