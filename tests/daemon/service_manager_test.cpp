#include "daemon/service_manager.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdlib>

#include "signal/descriptor.hpp"

namespace dechirp {
namespace {

TEST(ServiceManager, OnlyAHealthyPipelineFeedsTheWatchdog) {
  const std::string path = testing::TempDir() + "dechirp_notify_" + std::to_string(getpid());
  const OwnedDescriptor systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  setenv("NOTIFY_SOCKET", path.c_str(), 1);
  // So short that every report is due to feed it.
  setenv("WATCHDOG_USEC", "1", 1);
  unsetenv("WATCHDOG_PID");

  ServiceManager manager;
  const auto told = [&](const Status& status) {
    manager.report(status, false);
    std::string text;
    std::array<char, 256> datagram{};
    for (ssize_t size = 0; (size = recv(systemd.get(), datagram.data(), datagram.size(), 0)) > 0;) {
      text.append(datagram.data(), size).push_back('|');
    }
    return text;
  };
  Status status;
  status.device = "a CPU";
  EXPECT_EQ(told(status), "READY=1\nSTATUS=Searching on a CPU|WATCHDOG=1|");
  status.healthy = false;
  EXPECT_EQ(told(status), "STATUS=Stalled on a CPU|");
  EXPECT_EQ(told(status), "");
  status.healthy = status.input_silent = status.on_fallback = true;
  EXPECT_EQ(told(status), "STATUS=Waiting for samples on a CPU, in place of a device that failed|WATCHDOG=1|");
  unlink(path.c_str());
}

}  // namespace
}  // namespace dechirp
