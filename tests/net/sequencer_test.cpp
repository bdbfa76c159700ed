#include "io/zmq/sequencer.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace dechirp {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// Senders are letters, blocks last 1 ms, and the clock moves only when told to.
class Sequencing : public testing::Test {
 protected:
  static constexpr std::int64_t kBlock = 1000;

  /// Takes words such as "a5", block 5 of sender a; "a-", one with no index; and "a5.", a last one. Returns those that
  /// came out, with "!" before a rejection and "^" before a restart that is to count no gap.
  std::string send(const std::string& words) {
    std::istringstream text(words);
    for (std::string word; text >> word;) {
      InputMessage message{.peer = peer(word[0]), .received = now_ += 1us, .contents = {.samples = kBlock}};
      if (word[1] != '-') message.contents.block.index = kBlock * std::stoll(word.substr(1));
      message.contents.block.end = word.ends_with('.');
      message.parts.emplace_back(ballast_.data(), message_bytes, nullptr);
      sequencer.tick(now_);
      sequencer.add(std::move(message));
      collect();
    }
    return std::exchange(out_, {});
  }
  std::string send(char sender, int first, int end) { return send(run(sender, first, end)); }
  static std::string run(char sender, int first, int end) {
    std::string words;
    for (int block = first; block < end; ++block) words += fmt::format("{}{} ", sender, block);
    return words;
  }

  /// The socket stays empty for this long.
  std::string idle(std::chrono::milliseconds time) {
    for (const auto step : {0ms, time, 0ms}) {
      sequencer.tick(now_ += step);
      collect();
      sequencer.note_dry();
      collect();
    }
    return std::exchange(out_, {});
  }
  /// The pipeline keeps the input waiting.
  void stall(std::chrono::milliseconds time) { now_ += time; }

  Sequencer sequencer{InputSettings{{.sample_rate_hz = 1e6}}};
  std::set<char> departed;
  std::size_t message_bytes = 8;
  std::string last_refusal;

 private:
  std::shared_ptr<const Peer> peer(char name) {
    const auto has_left = [this, name] { return departed.contains(name); };
    return peers_.try_emplace(name, std::make_shared<Peer>(Peer{{name}, has_left})).first->second;
  }

  void collect() {
    while (const std::optional<InputMessage> message = sequencer.next()) {
      const Block& block = message->contents.block;
      if (!message->refusal.empty()) {
        last_refusal = message->refusal;
        out_ += "!" + message->peer->name + " ";
      } else {
        out_ += fmt::format("{}{}{}{} ", block.restarts ? "^" : "", message->peer->name,
                            block.index ? std::to_string(*block.index / kBlock) : "-", block.end ? "." : "");
      }
    }
  }

  std::vector<std::byte> ballast_ = std::vector<std::byte>(8);
  Sequencer::Clock::time_point now_;
  std::map<char, std::shared_ptr<const Peer>> peers_;
  std::string out_;
};

TEST_F(Sequencing, WhatContinuesTheStreamIsNeverHeld) {
  for (const std::string word : {"a0", "a1", "a-", "b3", "a4", "a5.", "b-", "b1"}) EXPECT_EQ(send(word), word + " ");
  EXPECT_FALSE(sequencer.holds());
}

TEST_F(Sequencing, ARepeatIsRejectedWhenTheStreamGoesOn) {
  send('a', 0, 600);
  EXPECT_EQ(send("a100 a600"), "!a a600 ");
  EXPECT_THAT(last_refusal, HasSubstr("its index is 100000, and the stream goes on from 600000"));
  EXPECT_EQ(send("a600 a601"), "!a a601 ");
  EXPECT_EQ(send("a7 a300 a602"), "!a !a a602 ");
  EXPECT_EQ(send("a7 a605"), "!a ");
  EXPECT_EQ(idle(300ms), "a605 ");
}

TEST_F(Sequencing, NeighboursArePutInOrderAtTheStartAndTheEndToo) {
  EXPECT_EQ(send("a1 a0 a2 a4 a3 a5 a7. a6"), "a0 a1 a2 a3 a4 a5 a6 a7. ");
  EXPECT_EQ(send("a51 a50 a52"), "");
  EXPECT_EQ(idle(30ms), "a50 a51 a52 ");
}

TEST_F(Sequencing, AnyShuffleOfNearbyBlocksIsUndone) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  send("a0");
  for (int first = 1; first < 2000; first += 20) {
    std::vector<int> blocks(20);
    std::iota(blocks.begin(), blocks.end(), first);
    std::ranges::shuffle(blocks, random);
    std::string words;
    for (const int block : blocks) words += fmt::format("a{} ", block);
    ASSERT_EQ(send(words), run('a', first, first + 20)) << words;
  }
}

TEST_F(Sequencing, AStepBackRestartsAtZeroAfterAnEndOrIfItIsContinued) {
  send('a', 0, 10);
  EXPECT_EQ(send("a0"), "a0 ");
  send('a', 1, 10);
  EXPECT_EQ(send("a4 a5"), "a4 a5 ");
  EXPECT_EQ(send("a2 a-"), "a2 a3 ");
  EXPECT_EQ(send("a1"), "");
  EXPECT_EQ(idle(300ms), "a1 ");
  EXPECT_EQ(send("a2. a2."), "a2. a2. ");
}

TEST_F(Sequencing, RepeatsThatPassedForARestartLeaveNoGap) {
  send('a', 0, 600);
  EXPECT_EQ(send("a100 a101 a600 a601"), "a100 a101 ");
  EXPECT_EQ(idle(300ms), "^a600 a601 ");
}

TEST_F(Sequencing, AGapIsBelievedSoonerOnceTheSenderHasGoneOn) {
  send("a0");
  EXPECT_EQ(send("a5 a-"), "");
  EXPECT_EQ(idle(30ms), "");
  EXPECT_EQ(send('a', 7, 22), run('a', 5, 22));
}

TEST_F(Sequencing, ARestartDoesNotFillTheGapBeforeIt) {
  send("a0 a1");
  EXPECT_EQ(send("a5 a0 a1 a2"), "");
  EXPECT_EQ(idle(300ms), "a5 a0 a1 a2 ");
}

TEST_F(Sequencing, AWildIndexCostsOnlyItsOwnBlock) {
  send("a0 a900000");
  EXPECT_EQ(send('a', 1, 70), run('a', 1, 65) + "!a " + run('a', 65, 70));
  EXPECT_THAT(last_refusal, HasSubstr("far ahead"));
}

TEST_F(Sequencing, ConnectionsThatShareAStreamAreAllTaken) {
  EXPECT_EQ(send("b1 b3 b5 a0 a2 a4 a6 a8 b3 b7"), "a0 b1 a2 b3 a4 b5 a6 !b b7 a8 ");
}

TEST_F(Sequencing, AnEndedSendersQueueDrainsFirstHoweverSlowly) {
  send('a', 0, 5);
  for (int block = 0; block < 20; ++block) {
    stall(5000ms);
    EXPECT_EQ(send(fmt::format("b{} a{}", block, block + 5)), fmt::format("a{} ", block + 5));
  }
  EXPECT_EQ(send("c0 a25."), "a25. " + run('b', 0, 20));
  EXPECT_EQ(send("b20."), "b20. c0 ");
}

TEST_F(Sequencing, ASenderWithoutAnEndIsFollowedOnceItHasLeftOrIsSilent) {
  send('a', 0, 5);
  EXPECT_EQ(send("b0 b1"), "");
  EXPECT_EQ(idle(100ms), "");
  EXPECT_EQ(idle(500ms), "b0 b1 ");
  departed = {'b'};
  EXPECT_EQ(send("c- b2"), "b2 ");
  EXPECT_EQ(idle(0ms), "c- ");
}

TEST_F(Sequencing, ALiveRivalIsRejectedByNameAndTakesOverWithoutAGap) {
  EXPECT_EQ(send("a0 b70"), "a0 ");
  for (int block = 1; block < 3; ++block) {
    idle(400ms);
    EXPECT_EQ(send('a', block, block + 1), run('a', block, block + 1));
  }
  idle(400ms);
  EXPECT_EQ(send("a3"), "!b a3 ");
  EXPECT_THAT(last_refusal, HasSubstr("the stream that a is sending"));
  EXPECT_EQ(send("b4 a4 b72"), "!b a4 ");
  EXPECT_EQ(idle(600ms), "^b72 ");
}

TEST_F(Sequencing, LiveSendersWithoutAnIndexAreMingled) {
  std::string out = send("a- b-");
  for (int block = 0; block < 3; ++block) {
    idle(400ms);
    out += send("a-");
  }
  EXPECT_EQ(out, "a- a- a- a- b- ");
  EXPECT_EQ(send("a- b- a-"), "a- b- a- ");
}

TEST_F(Sequencing, AFloodFromTheNextSenderIsPushedBack) {
  send("a0");
  message_bytes = 16 << 20;
  EXPECT_EQ(send('b', 0, 9), "");
  EXPECT_FALSE(sequencer.wants_more());
  EXPECT_EQ(idle(600ms), run('b', 0, 9));
  EXPECT_TRUE(sequencer.wants_more());
}

TEST_F(Sequencing, AtAStopNothingIsKeptBack) {
  send("a0 a5 b0");
  sequencer.stop_waiting();
  EXPECT_EQ(idle(0ms), "a5 b0 ");
}

}  // namespace
}  // namespace dechirp
