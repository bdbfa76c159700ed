#include "daemon/input_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dechirp/error.hpp"

namespace dechirp {

InputReader::InputReader(LiveSource& source, Engine& pipeline, StreamOutlet& outlet)
    : source_(source), pipeline_(pipeline), outlet_(outlet) {}

bool InputReader::read(bool busy) {
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(1);
  source_.tend();
  // A pipeline with nothing to do makes no room, so waiting on it would never end.
  while (!unpushed_.empty() || ((!busy || pipeline_.takes_more()) && source_.take())) {
    try {
      if (unpushed_.empty()) unpushed_ = source_.decode();
    } catch (const InputError& error) {
      refusal_ = error.what();
    }
    busy |= !unpushed_.empty();
    if (!push_rest()) return false;
    if (!refusal_.empty()) outlet_.log().add_rejection(source_.sender(), std::exchange(refusal_, {}));
    if (Clock::now() > deadline) return true;
  }
  return false;
}

/// Returns false if a block has to wait for planning. One that is refused does not take the later ones with it.
bool InputReader::push_rest() {
  for (; !unpushed_.empty(); unpushed_ = unpushed_.subspan(1)) {
    if (!pipeline_.prepare_for(unpushed_.front())) return false;
    try {
      push(unpushed_.front(), source_.received());
    } catch (const InputError& error) {
      if (refusal_.empty()) refusal_ = error.what();
    }
  }
  return true;
}

void InputReader::push(const Block& block, Clock::time_point received) {
  const bool resumes = silent_ && !block.samples.empty();
  outlet_.heed_subscriptions(pipeline_);
  const std::int64_t index = pipeline_.push(block, received);
  ended_ |= block.end;
  if (resumes) {
    silent_ = false;
    outlet_.on_event({.kind = Event::Kind::resumed, .epoch = pipeline_.status().epoch, .index = index});
  }
  if (block.samples.empty()) return;
  last_block_ = std::max(last_block_, received);
  outlet_.on_samples(pipeline_, index);
}

void InputReader::check_silence(double silence_s) {
  if (silent_ || Clock::now() - last_block_ < std::chrono::duration<double>(silence_s)) return;
  // It may be the service that has not been listening.
  if (holds() || source_.has_message()) return;
  silent_ = true;
  const Status status = pipeline_.status();
  outlet_.on_event({.kind = Event::Kind::silence,
                    .epoch = status.epoch,
                    .index = status.index,
                    .detail = fmt::format("no samples for {} s", silence_s)});
}

}  // namespace dechirp
