#include "io/zmq/connections.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <vector>

namespace dechirp {
namespace {

/// Plays ZeroMQ's part on one end of a pair of sockets.
class GreetedConnection : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    ours_ = OwnedDescriptor(ends[0]);
    peer = OwnedDescriptor(ends[1]);
    connections.see({ZMQ_EVENT_ACCEPTED, ours_.get()});
    connections.see({ZMQ_EVENT_HANDSHAKE_SUCCEEDED, 0});
  }

  Connections::Departure hang_up() {
    const LinkEvent event{ZMQ_EVENT_DISCONNECTED, ours_.get()};
    ours_ = OwnedDescriptor();
    return connections.see(event).value();
  }

  Connections connections;
  OwnedDescriptor peer;

 private:
  OwnedDescriptor ours_;
};

TEST_F(GreetedConnection, WasCutIfItsPeerIsStillThere) {
  connections.caught_up();
  const Connections::Departure departure = hang_up();
  EXPECT_TRUE(departure.cut);
  EXPECT_FALSE(departure.unseen);
}

TEST_F(GreetedConnection, TellsWhatAPeerThatLeftHadNotHadRead) {
  connections.caught_up();
  ASSERT_EQ(send(peer.get(), "lost", 4, 0), 4);
  peer = OwnedDescriptor();
  const Connections::Departure departure = hang_up();
  EXPECT_FALSE(departure.cut);
  EXPECT_EQ(departure.unread_bytes, 4);
}

TEST_F(GreetedConnection, IsUnseenIfItEndsBeforeItsEventsHaveRunDry) {
  const Connections::Departure departure = hang_up();
  EXPECT_TRUE(departure.unseen);
  EXPECT_FALSE(departure.in_handshake);
}

TEST_F(GreetedConnection, NeverWaitsForTheTableOfDescriptorsToGrow) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "FDSize:";) {
  }
  rlim_t slots = 0;
  status >> slots;
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_GE(slots, std::min<rlim_t>(limit.rlim_cur, 1024));
}

TEST(Connections, ThoseThatStalledTogetherAreCutTogetherAndOneThatReadsIsNot) {
  Connections connections;
  std::vector<OwnedDescriptor> ends;
  for (const bool stalls : {true, false, true}) {
    std::array<int, 2> pair{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data()), 0);
    for (const int end : pair) ends.emplace_back(end);
    connections.see({ZMQ_EVENT_ACCEPTED, pair[0]});
    while (stalls && send(pair[0], "full", 4, 0) > 0) continue;
  }
  connections.caught_up();
  connections.note_stalls();
  EXPECT_EQ(connections.cut_most_stalled(), 0);
  connections.note_stalls();
  EXPECT_EQ(connections.cut_most_stalled(), 2);
  EXPECT_EQ(send(ends[2].get(), "well", 4, MSG_NOSIGNAL), 4);
}

}  // namespace
}  // namespace dechirp
