#include "io/packets/udp/receive_ring.hpp"

#include <netinet/udp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>
#include <utility>

namespace dechirp::packets {
namespace {

constexpr std::size_t kBatchMessages = 32;
constexpr std::size_t kCacheLineBytes = 64;
constexpr std::size_t kRecordBytes = kCacheLineBytes;
constexpr std::size_t kLargestSlotBytes = kRecordBytes + kMaxDatagramBytes;
constexpr std::chrono::microseconds kFullRingNap{200};

struct Record {
  Clock::time_point received{};
  UdpAddress sender{};
  std::uint32_t bytes = 0;
  /// Of each datagram of a run but its last.
  std::uint32_t datagram_bytes = 0;
  std::uint32_t dropped_before = 0;
  /// To the next record.
  std::uint32_t span = 0;
};
static_assert(sizeof(Record) <= kRecordBytes);

}  // namespace

/// The messages of one call. Each gets a slot in the ring of the size that recent ones needed, so that the ring is
/// dense, and room outside it for what may not fit.
struct ReceiveRing::Batch {
  struct Message {
    SocketAddress sender{};
    std::array<iovec, 2> pieces{};
    alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(std::uint32_t))> control{};
  };

  std::array<mmsghdr, kBatchMessages> headers{};
  std::array<Message, kBatchMessages> messages{};
  /// Seldom touched, and so seldom resident.
  std::unique_ptr<std::byte[]> overflow =
      std::make_unique_for_overwrite<std::byte[]>(kBatchMessages * kMaxDatagramBytes);
  std::size_t slot_bytes = kLargestSlotBytes;
  std::uint32_t drops = 0;

  void aim(std::byte* start, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      Message& message = messages[i];
      message.pieces = {iovec{start + i * slot_bytes + kRecordBytes, slot_bytes - kRecordBytes},
                        iovec{&overflow[i * kMaxDatagramBytes], kLargestSlotBytes - slot_bytes}};
      msghdr& header = headers[i].msg_hdr;
      header.msg_name = &message.sender.storage;
      header.msg_namelen = sizeof message.sender.storage;
      header.msg_iov = message.pieces.data();
      header.msg_iovlen = message.pieces.size();
      header.msg_control = message.control.data();
      header.msg_controllen = message.control.size();
    }
  }

  [[nodiscard]] std::size_t slot_needed(std::size_t count) const {
    const std::size_t longest = std::ranges::max(std::span(headers).first(count), {}, &mmsghdr::msg_len).msg_len;
    return kRecordBytes + (longest + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
  }

  void widen_slots(std::byte* start, std::size_t count, std::size_t wider) {
    for (std::size_t i = count; i-- > 0;) {
      const auto& [inside, outside] = messages[i].pieces;
      const std::size_t fitted = std::min<std::size_t>(headers[i].msg_len, inside.iov_len);
      std::byte* const place = start + i * wider + kRecordBytes;
      std::memmove(place, inside.iov_base, fitted);
      std::memcpy(place + fitted, outside.iov_base, headers[i].msg_len - fitted);
    }
    slot_bytes = wider;
  }

  Record record(std::size_t i, Clock::time_point now) {
    Record record{now, messages[i].sender.address(), headers[i].msg_len, headers[i].msg_len};
    msghdr* const header = &headers[i].msg_hdr;
    for (cmsghdr* control = CMSG_FIRSTHDR(header); control != nullptr; control = CMSG_NXTHDR(header, control)) {
      std::uint32_t value = 0;
      std::memcpy(&value, CMSG_DATA(control), sizeof value);
      if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO && value > 0) record.datagram_bytes = value;
      if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SO_RXQ_OVFL)
        record.dropped_before = value - std::exchange(drops, value);
    }
    return record;
  }
};

ReceiveRing::ReceiveRing(const UdpSocket& socket, std::size_t bytes)
    : socket_(socket.descriptor()), stop_event_(eventfd(0, EFD_CLOEXEC)), ring_(bytes) {
  if (!stop_event_) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_receiving(stop); });
  pthread_setname_np(thread_.native_handle(), "udp/receive");
}

void ReceiveRing::wait(const std::stop_token& stop, Clock::duration longest) {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, stop, longest, [this] { return !is_empty(); });
}

void ReceiveRing::drain(const Visitor& visit) {
  for (const std::uint64_t end = written_; read_ < end;) {
    const std::byte* const slot = &ring_[read_ % ring_.size()];
    Record record;
    std::memcpy(&record, slot, sizeof record);
    Bytes rest(slot + kRecordBytes, record.bytes);
    do {
      const Bytes bytes = rest.first(std::min<std::size_t>(rest.size(), record.datagram_bytes));
      visit({bytes, record.received, std::exchange(record.dropped_before, 0), record.sender, record.received});
      rest = rest.subspan(bytes.size());
    } while (!rest.empty());
    read_ += record.span;
  }
}

void ReceiveRing::keep_receiving(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { eventfd_write(stop_event_.get(), 1); });
  std::array<pollfd, 2> sources{pollfd{socket_, POLLIN, 0}, pollfd{stop_event_.get(), POLLIN, 0}};
  Batch batch;
  while (!stop.stop_requested()) {
    const std::size_t room = ring_.size() - std::max(written_ - read_, written_ % ring_.size());
    if (room < kLargestSlotBytes) {
      std::this_thread::sleep_for(kFullRingNap);
    } else if (!receive(batch, room)) {
      poll(sources.data(), sources.size(), -1);
    }
  }
}

bool ReceiveRing::receive(Batch& batch, std::size_t room) {
  std::byte* const start = &ring_[written_ % ring_.size()];
  const std::size_t wanted = std::min(kBatchMessages, room / kLargestSlotBytes);
  batch.aim(start, wanted);
  const int result = recvmmsg(socket_, batch.headers.data(), wanted, MSG_DONTWAIT, nullptr);
  if (result <= 0) return false;
  const auto count = static_cast<std::size_t>(result);
  const std::size_t needed = batch.slot_needed(count);
  if (needed > batch.slot_bytes) batch.widen_slots(start, count, needed);

  // The last record takes in an end of the ring that is too short for any further slot.
  const std::size_t left = ring_.size() - written_ % ring_.size() - count * batch.slot_bytes;
  const std::size_t skipped = left < kLargestSlotBytes ? left : 0;
  const Clock::time_point now = Clock::now();
  for (std::size_t i = 0; i < count; ++i) {
    Record record = batch.record(i, now);
    record.span = batch.slot_bytes + (i + 1 == count ? skipped : 0);
    std::memcpy(start + i * batch.slot_bytes, &record, sizeof record);
  }
  {
    const std::lock_guard lock(mutex_);
    written_ += count * batch.slot_bytes + skipped;
  }
  arrived_.notify_one();
  // Slots shrink gradually, since a short packet among long ones is usual.
  batch.slot_bytes -= (batch.slot_bytes - needed) / (8 * kCacheLineBytes) * kCacheLineBytes;
  return count == wanted;
}

}  // namespace dechirp::packets
