#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "io/packets/packet.hpp"
#include "io/packets/udp/socket.hpp"

namespace dechirp::packets {

/// A thread that does nothing but read a socket in batches, and the ring that it reads into. Nothing that is done with
/// the datagrams can then hold it up, until the ring is full. One other thread takes them out.
class ReceiveRing {
 public:
  using Visitor = std::function<void(const Datagram& datagram)>;

  /// `bytes` is at least 1 MiB, and is resident from now on.
  ReceiveRing(const UdpSocket& socket, std::size_t bytes);

  [[nodiscard]] bool is_empty() const { return read_ == written_; }
  /// Returns early for a datagram, or a stop.
  void wait(const std::stop_token& stop, Clock::duration longest);
  /// Visits the datagrams that have come so far, and frees their room.
  void drain(const Visitor& visit);

 private:
  struct Batch;

  void keep_receiving(const std::stop_token& stop);
  /// Returns whether the socket may have more.
  bool receive(Batch& batch, std::size_t room);

  int socket_;
  OwnedDescriptor stop_event_;
  /// | record | datagram, or a run of them | unused | record | ...
  std::vector<std::byte> ring_;
  /// Bytes since the start.
  std::atomic<std::uint64_t> written_ = 0;
  std::atomic<std::uint64_t> read_ = 0;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::jthread thread_;
};

}  // namespace dechirp::packets
