// Each two bytes are a step of four senders: a message, a pause or a departure. Whatever they do, every message must
// come out exactly once, to be searched or rejected.
#include <spdlog/spdlog.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <set>

#include "io/zmq/sequencer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  constexpr std::int64_t kBlock = 1000;
  enum Step : std::uint8_t { next, indexed, unindexed, last, empty, far, pause, leave };
  spdlog::set_level(spdlog::level::off);

  std::array<bool, 4> has_left{};
  std::array<std::int64_t, 4> positions{};
  std::array<std::shared_ptr<const Peer>, 4> peers;
  for (std::size_t i = 0; i < peers.size(); ++i)
    peers[i] = std::make_shared<Peer>(Peer{"", [&has_left, i] { return has_left[i]; }});

  Sequencer sequencer(InputSettings{{.sample_rate_hz = 1e6}});
  Sequencer::Clock::time_point now;
  std::set<Sequencer::Clock::time_point> inside;
  const auto collect = [&] {
    while (const std::optional<InputMessage> message = sequencer.next()) {
      if (inside.erase(message->received) != 1) std::abort();
    }
    if (sequencer.holds() == inside.empty()) std::abort();
  };
  for (std::size_t at = 0; at + 1 < size; at += 2) {
    const std::size_t sender = data[at] % 4;
    const auto step = static_cast<Step>(data[at] / 4 % 8);
    const std::int64_t value = data[at + 1];
    sequencer.tick(now += std::chrono::microseconds(step == pause ? 10'000 * value : 1));
    collect();
    if (step == pause || step == leave) {
      has_left[sender] |= step == leave;
      sequencer.note_dry();
    } else {
      if (step == indexed || step == far) positions[sender] = kBlock * value + (step == far ? kMaxIndex / 2 : 0);
      InputMessage message{.peer = peers[sender], .received = now, .contents = {.samples = step == empty ? 0 : kBlock}};
      if (step != unindexed) message.contents.block.index = positions[sender];
      message.contents.block.end = step == last;
      positions[sender] += message.contents.samples;
      inside.insert(now);
      sequencer.add(std::move(message));
    }
    collect();
  }
  sequencer.stop_waiting();
  collect();
  if (!inside.empty()) std::abort();
  return 0;
}
