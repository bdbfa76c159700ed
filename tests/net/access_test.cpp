#include <gtest/gtest.h>

#include "config/tables/sockets.hpp"
#include "dechirp/error.hpp"
#include "io/sinks/subscriptions.hpp"
#include "io/zmq/keys.hpp"

namespace dechirp {
namespace {

TEST(Access, OnlyLoopbackAndIpcAreLocal) {
  for (const char* endpoint : {"tcp://127.0.0.1:1", "tcp://127.9.8.7:*", "tcp://[::1]:1", "tcp://lo:1", "ipc:///a"}) {
    EXPECT_TRUE(is_local_endpoint(endpoint)) << endpoint;
  }
  for (const char* endpoint :
       {"tcp://*:1", "tcp://0.0.0.0:1", "tcp://[::]:1", "tcp://eth0:1", "tcp://128.0.0.1:1", "tcp://:1",
        "tcp://127.0.0.1.example:1", "tcp://127.0.0.1:1;0.0.0.0:1", "ws://127.0.0.1:1"}) {
    EXPECT_FALSE(is_local_endpoint(endpoint)) << endpoint;
  }
}

TEST(Certificates, AreReadInAnySpacingAndChecked) {
  const Certificate made = make_certificate();
  const std::string secret_line = "\tsecret-key='" + made.secret_key + "'  # mine\r\n";
  const Certificate read =
      parse_certificate("# public-key = no\r\ncurve\r\n  public-key  =  \"" + made.public_key + "\"\r\n" + secret_line);
  EXPECT_EQ(read.public_key, made.public_key);
  EXPECT_EQ(read.secret_key, made.secret_key);

  EXPECT_THROW(parse_certificate("public-key = " + make_certificate().public_key + "\n" + secret_line), InputError);
  EXPECT_THROW(parse_certificate("public-key = " + made.public_key.substr(5)), InputError);
  EXPECT_THROW(parse_certificate("public-key = " + std::string(40, '~')), InputError);
  EXPECT_THROW(parse_certificate(secret_line), InputError);
}

TEST(Subscriptions, CoverByPrefixAndErrTowardsWantedPastTheBound) {
  Subscriptions subscriptions;
  EXPECT_TRUE(subscriptions.add("power/a"));
  EXPECT_TRUE(subscriptions.cover("power/ab/"));
  EXPECT_TRUE(subscriptions.remove("power/a"));
  EXPECT_FALSE(subscriptions.cover("power/ab/"));

  EXPECT_FALSE(subscriptions.add(std::string(Subscriptions::kMaxPrefixBytes + 1, 'x')));
  for (std::size_t i = 0; i < Subscriptions::kMaxPrefixes; ++i) subscriptions.add(std::to_string(i));
  EXPECT_FALSE(subscriptions.cover("spectrum/"));
  EXPECT_TRUE(subscriptions.add("spectrum/"));
  EXPECT_TRUE(subscriptions.cover("spectrum/"));
}

}  // namespace
}  // namespace dechirp
