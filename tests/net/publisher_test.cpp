#include "io/sinks/publisher.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "io/zmq/socket.hpp"

namespace dechirp {
namespace {

class StalledSubscriber : public testing::Test {
 protected:
  /// Returns once the publisher knows of it.
  zmq::socket_t subscribe() {
    zmq::socket_t socket = make_socket(context_, zmq::socket_type::sub);
    socket.set(zmq::sockopt::rcvhwm, 1);
    socket.set(zmq::sockopt::rcvtimeo, 180'000);
    socket.set(zmq::sockopt::subscribe, "");
    attach(socket, settings.output.endpoint, false);
    while (!publisher->take_subscriptions().status_wanted) wait_for_publisher();
    return socket;
  }

  void wait_for_publisher() {
    zmq::pollitem_t item{publisher->socket().handle(), 0, ZMQ_POLLIN, 0};
    zmq::poll(&item, 1, std::chrono::milliseconds(10));
  }

  void publish_spectrum() {
    publisher->on_spectrum({.search = {}, .trials = {}, .labels = {}, .axis = {}, .power = power});
  }

  static std::uint64_t next_seq(zmq::socket_t& socket) {
    std::vector<zmq::message_t> parts;
    if (!receive_parts(socket, parts, 2, zmq::recv_flags::none)) throw std::runtime_error("nothing came");
    return std::stoull(parts.at(1).to_string().substr(std::string_view(R"({"seq":)").size()));
  }

  static constexpr std::uint32_t kSpectrumLength = 1 << 20;
  const Settings settings{.output = {.endpoint = "ipc://" + testing::TempDir() + "dechirp-" + std::to_string(getpid()),
                                     .spectrum_length = kSpectrumLength}};
  const std::vector<float> power = std::vector<float>(kSpectrumLength);
  std::optional<Publisher> publisher{std::in_place, settings};

  void TearDown() override { unlink(ipc_path(settings.output.endpoint).c_str()); }

 private:
  zmq::context_t context_;
};

TEST_F(StalledSubscriber, IsCutOffOnceItHoldsTooMuchAndTheOthersLoseNothing) {
  zmq::socket_t stalled = subscribe();
  // Only the stalled subscriber has this prefix, so its departure shows.
  stalled.set(zmq::sockopt::subscribe, "mine");
  while (!publisher->take_subscriptions().changed) wait_for_publisher();
  zmq::socket_t healthy = subscribe();
  constexpr std::uint64_t kPastTheFirstMark = 90;
  std::uint64_t sent = 0;
  for (; sent < kPastTheFirstMark; ++sent) {
    publish_spectrum();
    ASSERT_EQ(next_seq(healthy), sent);
  }
  while (!publisher->take_subscriptions().changed) wait_for_publisher();

  // It comes back by itself, and sees what it missed.
  std::uint64_t backlog = 0;
  for (std::vector<zmq::message_t> parts; !publisher->take_subscriptions().status_wanted; wait_for_publisher()) {
    if (receive_parts(stalled, parts, 1, zmq::recv_flags::dontwait)) ++backlog;
  }
  EXPECT_LT(backlog, 10U);
  publish_spectrum();
  EXPECT_EQ(next_seq(healthy), sent);
  while (next_seq(stalled) != sent) ASSERT_LT(++backlog, 10U);
}

TEST_F(StalledSubscriber, MissesNoneOfABurstOfSmallMessagesHoweverLargeArraysMayBe) {
  zmq::socket_t stalled = subscribe();
  constexpr std::uint64_t kBurst = 15'000;
  for (std::uint64_t i = 0; i < kBurst; ++i) publisher->on_event({});
  for (std::uint64_t i = 0; i < kBurst; ++i) ASSERT_EQ(next_seq(stalled), i);
}

TEST_F(StalledSubscriber, IsCutOffForTextAsForArrays) {
  zmq::socket_t stalled = subscribe();
  const Event wordy{.detail = std::string(4 << 20, 'x')};
  for (int i = 0; i < 90; ++i) publisher->on_event(wordy);
  // Its departure, or its return, is the only news that there can be.
  Publisher::SubscriptionNews news;
  for (; !news.changed; wait_for_publisher()) news = publisher->take_subscriptions();
  EXPECT_TRUE(news.status_wanted || !publisher->wants_spectrum("input"));
}

TEST_F(StalledSubscriber, DoesNotKeepThePublisherFromClosing) {
  zmq::socket_t stalled = subscribe();
  for (int i = 0; i < 8; ++i) publish_spectrum();
  publisher.reset();
  EXPECT_EQ(next_seq(stalled), 0U);
}

}  // namespace
}  // namespace dechirp
