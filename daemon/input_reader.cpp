#include "daemon/input_reader.hpp"

#include <fmt/core.h>

#include "dechirp/error.hpp"

namespace dechirp {

InputReader::InputReader(LiveSource& source, Engine& pipeline, Outlets& outlets)
    : source_(source), pipeline_(pipeline), outlets_(outlets) {}

bool InputReader::read(bool busy) {
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(1);
  // A pipeline with nothing to do makes no room, so waiting on it would never end.
  while ((!busy || pipeline_.takes_more()) && source_.take()) {
    const Clock::time_point received = Clock::now();
    try {
      push_all(source_.decode(), received);
      busy = true;
    } catch (const InputError& error) {
      outlets_.log().add_rejection(error.what());
    }
    if (received > deadline) return true;
  }
  return false;
}

/// One that is refused does not take the later ones with it.
void InputReader::push_all(std::span<const Block> blocks, Clock::time_point received) {
  std::optional<InputError> refusal;
  for (const Block& block : blocks) {
    try {
      push(block, received);
    } catch (const InputError& error) {
      if (!refusal) refusal = error;
    }
  }
  if (refusal) outlets_.log().add_rejection(refusal->what());
}

void InputReader::push(const Block& block, Clock::time_point received) {
  const bool resumes = silent_ && !block.samples.empty();
  const std::int64_t index = pipeline_.push(block, received);
  ended_ |= block.end;
  if (resumes) {
    silent_ = false;
    outlets_.on_event({.kind = Event::Kind::resumed, .epoch = pipeline_.status().epoch, .index = index});
  }
  if (!block.samples.empty()) last_block_ = received;
}

void InputReader::check_silence(double silence_s) {
  if (silent_ || Clock::now() - last_block_ < std::chrono::duration<double>(silence_s)) return;
  // It may be the service that has not been listening.
  if (source_.has_message()) return;
  silent_ = true;
  const Status status = pipeline_.status();
  outlets_.on_event({.kind = Event::Kind::silence,
                     .epoch = status.epoch,
                     .index = status.index,
                     .detail = fmt::format("no samples for {} s", silence_s)});
}

}  // namespace dechirp
