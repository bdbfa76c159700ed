#include "io/zmq/gnuradio.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"

namespace dechirp {

GnuRadioStream::GnuRadioStream(InputSettings input)
    : input_(std::move(input)), item_bytes_(input_.samples_per_item * input_.sample_bytes()) {}

TaggedItems GnuRadioStream::parse(std::span<const Bytes> parts) {
  TaggedItems message = parse_tag_header(parts.front());
  message.items.insert(message.items.end(), parts.begin() + 1, parts.end());
  const std::int64_t count = count_items(message);
  check_for_vectors(static_cast<std::int64_t>(message.first_item), count);
  return message;
}

void GnuRadioStream::cut(const TaggedItems& message, bool restarts, std::vector<Block>& blocks) {
  if (restarts || message.first_item < next_item_) run_ = {};
  std::optional<double> wrong_rate_hz;
  std::uint64_t item = message.first_item;
  auto tag = message.tags.begin();
  for (Bytes items : message.items) {
    while (!items.empty()) {
      for (; tag != message.tags.end() && tag->item == item; ++tag) apply(*tag);
      std::uint64_t count = items.size() / item_bytes_;
      if (tag != message.tags.end()) count = std::min(count, tag->item - item);
      if (!is_input_rate(rate_hz(), input_)) wrong_rate_hz = rate_hz();
      blocks.push_back({.samples = items.first(count * item_bytes_),
                        .index = index_of(item),
                        .time_ns = time_at(index_of(item)),
                        .center_frequency_hz = run_.center_frequency_hz.value_or(input_.center_frequency_hz),
                        .restarts = restarts && item == message.first_item,
                        .same_message = item > message.first_item});
      items = items.subspan(count * item_bytes_);
      item += count;
    }
  }
  for (; tag != message.tags.end(); ++tag) apply(*tag);
  next_item_ = item;

  if (wrong_rate_hz) {
    throw InputError(
        fmt::format("the stream's rx_rate tag is {}, but input.sample_rate_hz is {}; if the flowgraph resamples, put a "
                    "Tag Gate before the sink",
                    *wrong_rate_hz, input_.sample_rate_hz));
  }
  if (index_of(item) > kMaxIndex) throw InputError(fmt::format("its samples run past the last index, {}", kMaxIndex));
}

std::int64_t GnuRadioStream::count_items(const TaggedItems& message) const {
  std::uint64_t count = 0;
  for (const Bytes items : message.items) {
    if (items.size() % item_bytes_ != 0) {
      throw InputError(
          fmt::format("its {} bytes of items are not a whole number of {}-byte items ({} channel(s) of {}, "
                      "input.samples_per_item = {})",
                      items.size(), item_bytes_, input_.channels, input_.format.name(), input_.samples_per_item));
    }
    count += items.size() / item_bytes_;
  }
  const std::uint64_t first = message.first_item;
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

void GnuRadioStream::check_for_vectors(std::int64_t first, std::int64_t count) {
  const std::int64_t step = first - std::exchange(last_first_, first);
  const std::int64_t expected = std::exchange(last_count_, count);
  if (step >= expected) return;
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
      if (const auto expected_ns = time_at(index_of(tag.item));
          expected_ns && run_.stamp && index_of(tag.item) <= kMaxIndex) {
        const double late_s = static_cast<double>(tag.time_ns - *expected_ns) * 1e-9;
        const double elapsed_s = static_cast<double>(index_of(tag.item) - run_.stamp->index) / rate_hz();
        run_.overflowed += run_.stamps.lost_samples(late_s, elapsed_s, rate_hz());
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
