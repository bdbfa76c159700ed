#include "io/zmq/gnuradio.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"

namespace dechirp {
namespace {

/// A longer jump in rx_time is a clock being set.
constexpr double kLongestOverflowS = 3600;
/// Each of two stamps was rounded to a nanosecond, perhaps twice.
constexpr double kStampErrorS = 2e-9;

}  // namespace

GnuRadioStream::GnuRadioStream(InputSettings input)
    : input_(std::move(input)), item_bytes_(input_.samples_per_item * input_.sample_bytes()) {}

void GnuRadioStream::decode(Bytes part, std::vector<Block>& blocks) {
  const TaggedItems message = parse_tag_header(part);
  const std::int64_t count = count_items(message);
  follow_items(static_cast<std::int64_t>(message.first_item), count);

  std::optional<double> wrong_rate_hz;
  std::uint64_t item = message.first_item;
  const auto cut_at = [&](std::uint64_t end) {
    if (end == item) return;
    if (!is_input_rate(rate_hz(), input_)) wrong_rate_hz = rate_hz();
    blocks.push_back(
        {.samples = message.items.subspan((item - message.first_item) * item_bytes_, (end - item) * item_bytes_),
         .index = index_of(item),
         .time_ns = time_at(index_of(item)),
         .center_frequency_hz = run_.center_frequency_hz.value_or(input_.center_frequency_hz),
         .same_message = item > message.first_item});
    item = end;
  };
  for (const StreamTag& tag : message.tags) {
    cut_at(tag.item);
    apply(tag);
  }
  cut_at(message.first_item + count);

  if (wrong_rate_hz) {
    throw InputError(
        fmt::format("the stream's rx_rate tag is {}, but input.sample_rate_hz is {}; if the flowgraph resamples, put a "
                    "Tag Gate before the sink",
                    *wrong_rate_hz, input_.sample_rate_hz));
  }
  if (index_of(item) > kMaxIndex) throw InputError(fmt::format("its samples run past the last index, {}", kMaxIndex));
}

std::int64_t GnuRadioStream::count_items(const TaggedItems& message) const {
  if (message.items.size() % item_bytes_ != 0) {
    throw InputError(
        fmt::format("its {} bytes of items are not a whole number of {}-byte items ({} channel(s) of {}, "
                    "input.samples_per_item = {})",
                    message.items.size(), item_bytes_, input_.channels, input_.format.name(), input_.samples_per_item));
  }
  const std::uint64_t first = message.first_item;
  const std::uint64_t count = message.items.size() / item_bytes_;
  if (first > static_cast<std::uint64_t>(kMaxIndex) / input_.samples_per_item) {
    throw InputError(fmt::format("its first item, {}, is past the last index, {}", first, kMaxIndex));
  }
  for (const StreamTag& tag : message.tags) {
    if (tag.item < first || tag.item > first + count) {
      throw InputError(fmt::format("it has a tag at item {}, but holds {} items from {}", tag.item, count, first));
    }
  }
  return static_cast<std::int64_t>(count);
}

void GnuRadioStream::follow_items(std::int64_t first, std::int64_t count) {
  const std::int64_t step = first - std::exchange(last_first_, first);
  const std::int64_t expected = std::exchange(last_count_, count);
  if (step >= expected) return;
  run_ = {};
  // Nothing but this tells of vectors. Taken for restarts, they would leave every message an epoch of its own.
  if (const std::int64_t samples = expected * input_.samples_per_item; step > 0 && samples % step == 0) {
    throw InputError(fmt::format(
        "its index moved by {} item(s) over {} samples, so the sink sends vectors; set input.samples_per_item = {}",
        step, samples, samples / step));
  }
}

void GnuRadioStream::apply(const StreamTag& tag) {
  switch (tag.kind) {
    case StreamTag::Kind::rate:
      if (!is_input_rate(tag.hz, input_)) run_.stamp.reset();
      run_.rate_hz = tag.hz;
      break;
    case StreamTag::Kind::frequency:
      run_.center_frequency_hz = tag.hz;
      break;
    case StreamTag::Kind::time:
      // Items cannot be timed at a rate that is being refused.
      if (!is_input_rate(rate_hz(), input_)) break;
      // After an overflow the radio stamps the next item afresh, and only the time shows how much is missing.
      if (const std::optional<std::int64_t> expected_ns = time_at(index_of(tag.item))) {
        const double late_s = static_cast<double>(tag.time_ns - *expected_ns) * 1e-9;
        const bool is_overflow =
            late_s > kStampErrorS && late_s <= kLongestOverflowS && index_of(tag.item) <= kMaxIndex;
        if (is_overflow) run_.overflowed += std::llround(late_s * rate_hz());
      }
      run_.stamp = {index_of(tag.item), tag.time_ns};
      break;
  }
}

std::int64_t GnuRadioStream::index_of(std::uint64_t item) const {
  return static_cast<std::int64_t>(item) * input_.samples_per_item + run_.overflowed;
}

std::optional<std::int64_t> GnuRadioStream::time_at(std::int64_t index) const {
  return run_.stamp ? run_.stamp->time_at(index, rate_hz()) : std::nullopt;
}

}  // namespace dechirp
