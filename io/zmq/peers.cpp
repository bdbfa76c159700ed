#include "io/zmq/peers.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <string_view>

#include "signal/descriptor.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kLargestKeptPart = 1 << 20;

/// ZeroMQ may close its descriptor at any moment, so only a duplicate is looked at.
OwnedDescriptor duplicate_of(int descriptor) { return OwnedDescriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

std::optional<ino_t> socket_inode(int descriptor) {
  struct stat facts {};
  if (const OwnedDescriptor copy = duplicate_of(descriptor); !copy || fstat(copy.get(), &facts) != 0) return {};
  return S_ISSOCK(facts.st_mode) ? std::optional(facts.st_ino) : std::nullopt;
}

/// `ask` is getsockname or getpeername.
std::string address_name(int descriptor, decltype(getsockname)& ask, const std::string& process) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (const OwnedDescriptor copy = duplicate_of(descriptor); !copy || ask(copy.get(), address, &size) != 0) return {};
  if (storage.ss_family == AF_UNIX) return process;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV))
    return {};
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  const std::string_view text = host.data();
  return fmt::format("{}:{}", text.substr(text.starts_with(kMappedIpv4) ? kMappedIpv4.size() : 0), port.data());
}

/// ZeroMQ's `address` has no port. Over ipc it ends in ":UID:GID:PID".
std::string peer_name(std::string_view address, int descriptor, bool is_ipc) {
  if (is_ipc) return fmt::format("process {}", address.substr(address.rfind(':') + 1));
  const std::string name = address_name(descriptor, getpeername, "");
  return name.empty() ? std::string(address) : name;
}

}  // namespace

std::string own_peer_name(int descriptor) {
  return address_name(descriptor, getsockname, fmt::format("process {}", getpid()));
}

/// A descriptor's number is used again while the old connection's messages still wait. But the messages of one
/// connection share its properties, and where those lie in memory tells it from all others while one of them lives.
struct Peers::Known : Peer {
  const char* properties = nullptr;
  zmq::message_t kept_part;
};

std::shared_ptr<const Peer> Peers::of(zmq::message_t& part) {
  const char* const properties = zmq_msg_gets(part.handle(), "Peer-Address");
  took_turns_ = latest_ && latest_->properties != properties;
  if (latest_ && !took_turns_) return latest_;
  for (const std::weak_ptr<Known>& each : known_) {
    if (auto known = each.lock(); known && known->properties == properties) return latest_ = std::move(known);
  }

  const int descriptor = zmq_msg_get(part.handle(), ZMQ_SRCFD);
  latest_ = std::make_shared<Known>();
  latest_->name = peer_name(properties != nullptr ? properties : "", descriptor, is_ipc_);
  latest_->has_left = [descriptor, inode = socket_inode(descriptor)] {
    return !inode || socket_inode(descriptor) != inode;
  };
  latest_->properties = properties;
  if (part.size() <= kLargestKeptPart) latest_->kept_part.copy(part);
  took_turns_ = false;
  std::erase_if(known_, [](const std::weak_ptr<Known>& each) { return each.expired(); });
  known_.push_back(latest_);
  return latest_;
}

}  // namespace dechirp
