#include "io/packets/udp/source.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <system_error>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/assembler.hpp"
#include "io/packets/udp/receive_ring.hpp"

namespace dechirp::packets {
namespace {

using namespace std::chrono_literals;

/// While packets flow they are gathered for this long, which spares the receiving thread from waking another.
constexpr auto kGatherTime = 200us;
constexpr auto kHoldPollTime = 5ms;
constexpr std::size_t kMostQueuedBlocks = 1 << 16;

double bytes_per_s(const Stream& stream) { return stream.sample_rate_hz * static_cast<double>(stream.sample_bytes()); }

UdpSocket listen_for(const InputSettings& input) {
  constexpr double kLeastSafeS = 0.01;
  UdpSocket socket = UdpSocket::listen(UdpAddress::parse(input.endpoint).value(), input.packets.interface);
  const std::size_t wanted = receive_buffer_bytes(input);
  const std::size_t granted = socket.enlarge_receive_buffer(wanted);
  if (const double held_s = static_cast<double>(granted) / bytes_per_s(input);
      granted < wanted && held_s < kLeastSafeS) {
    spdlog::warn(
        "the socket's buffer holds only {:.2g} ms of the stream, so packets may be dropped; run "
        "`sysctl -w net.core.rmem_max={}`",
        1e3 * held_s, wanted);
  }
  // A run that is dropped counts as one, and without a counter that count is all that gives a gap its size.
  if (input.packets.framing != PacketFraming::raw || input.packets.counter) socket.accept_runs();
  return socket;
}

/// A block, or the refusal of a packet.
struct Delivery {
  Block block{};
  std::string refusal{};
  UdpAddress sender{};
  Clock::time_point received{};
};

/// From the decoding thread to the service's. Blocks wait for room. Refusals never do, since of many that are waiting
/// only the latest is kept, with their number.
class DeliveryQueue {
 public:
  explicit DeliveryQueue(std::size_t most_bytes)
      : most_bytes_(most_bytes), event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
  }

  /// Readable from a `push` until `has_any` next returns false.
  [[nodiscard]] int descriptor() const { return event_.get(); }

  void push(Delivery delivery, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (delivery.refusal.empty()) {
      has_room_.wait(lock, stop, [this] { return bytes_ < most_bytes_ && blocks_.size() < kMostQueuedBlocks; });
      if (stop.stop_requested()) return;
      bytes_ += delivery.block.samples.size();
      blocks_.push_back(std::move(delivery));
    } else {
      refusal_ = std::move(delivery);
      ++refusals_;
    }
    if (!std::exchange(signalled_, true)) eventfd_write(event_.get(), 1);
  }

  bool has_any() {
    const std::lock_guard lock(mutex_);
    if (!blocks_.empty() || refusals_ > 0) return true;
    if (eventfd_t count = 0; std::exchange(signalled_, false)) eventfd_read(event_.get(), &count);
    return false;
  }

  std::optional<Delivery> pop() {
    const std::lock_guard lock(mutex_);
    if (blocks_.empty()) {
      if (refusals_ == 0) return std::nullopt;
      --refusals_;
      return refusal_;
    }
    Delivery delivery = std::move(blocks_.front());
    blocks_.pop_front();
    bytes_ -= delivery.block.samples.size();
    has_room_.notify_one();
    return delivery;
  }

 private:
  std::size_t most_bytes_;
  OwnedDescriptor event_;
  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::deque<Delivery> blocks_;
  std::size_t bytes_ = 0;
  Delivery refusal_;
  std::uint64_t refusals_ = 0;
  bool signalled_ = false;
};

/// socket -> a thread that receives -> ring -> a thread that decodes -> queue -> the service's thread
///
/// Each waits when the next is full, so only the kernel ever drops a packet.
class UdpSource final : public LiveSource {
 public:
  explicit UdpSource(const InputSettings& input)
      : allowed_(input.packets.allowed_senders),
        queue_(receive_buffer_bytes(input)),
        assembler_(input, input.packets,
                   {[this](Block block) { deliver(std::move(block), {}, assembler_.sender()); },
                    [this](const std::string& cause) { deliver({}, cause, assembler_.sender()); }}),
        socket_(listen_for(input)),
        ring_(socket_, receive_buffer_bytes(input)),
        thread_([this](const std::stop_token& stop) { keep_decoding(stop); }) {
    pthread_setname_np(thread_.native_handle(), "udp/decode");
  }

  std::string endpoint() override { return std::string(kUdpScheme) + socket_.local_address().text(); }
  int descriptor() override { return queue_.descriptor(); }
  bool has_message() override { return queue_.has_any(); }
  [[nodiscard]] bool holds() const override { return !ring_.is_empty() || decoding_; }
  void stop_waiting() override { impatient_ = true; }
  void tend() override {}

  bool take() override {
    taken_ = queue_.pop();
    return taken_.has_value();
  }

  std::span<const Block> decode() override {
    if (!taken_->refusal.empty()) throw InputError(taken_->refusal);
    return {&taken_->block, 1};
  }

  [[nodiscard]] Clock::time_point received() const override { return taken_->received; }
  [[nodiscard]] std::string sender() const override { return taken_->sender.text(); }

  std::optional<PacketCounts> packets() override {
    // The kernel's count wraps.
    kernel_dropped_ += socket_.drops() - static_cast<std::uint32_t>(kernel_dropped_);
    const std::lock_guard lock(counts_mutex_);
    PacketCounts counts = counts_;
    counts.kernel_dropped = kernel_dropped_;
    return counts;
  }

 private:
  void keep_decoding(const std::stop_token& stop) {
    stop_ = stop;
    const ReceiveRing::Visitor visit = std::bind_front(&UdpSource::admit, this);
    while (!stop.stop_requested()) {
      const Clock::time_point now = Clock::now();
      const bool flows = !ring_.is_empty();
      if (flows) {
        decoding_ = true;
        ring_.drain(visit);
      } else if (impatient_) {
        assembler_.flush();
      } else {
        assembler_.tick(now);
      }
      assembler_.cut_block();
      publish_counts();
      decoding_ = assembler_.holds();
      if (flows) {
        std::this_thread::sleep_until(now + kGatherTime);
      } else {
        ring_.wait(stop, assembler_.holds() ? Clock::duration(kHoldPollTime) : 1h);
      }
    }
  }

  void admit(Datagram datagram) {
    received_ = datagram.received;
    dropped_ += datagram.dropped_before;
    if (admits(allowed_, datagram.sender.host)) {
      datagram.dropped_before = std::exchange(dropped_, 0);
      return assembler_.add(datagram);
    }
    ++refused_;
    deliver({}, "its sender is not among allowed_senders", datagram.sender);
  }

  /// A status that shows a block or a refusal also shows the counts behind it.
  void deliver(Block block, const std::string& refusal, const UdpAddress& sender) {
    publish_counts();
    queue_.push({std::move(block), refusal, sender, received_}, stop_);
  }

  void publish_counts() {
    const std::lock_guard lock(counts_mutex_);
    counts_ = assembler_.counts();
    counts_.received += refused_;
    counts_.refused += refused_;
  }

  /// The decoding thread's.
  std::vector<IpNetwork> allowed_;
  std::stop_token stop_;
  Clock::time_point received_;
  std::uint64_t refused_ = 0;
  /// By the kernel, since the last datagram that was admitted.
  std::uint32_t dropped_ = 0;

  /// The service's.
  std::optional<Delivery> taken_;
  std::uint64_t kernel_dropped_ = 0;

  std::mutex counts_mutex_;
  PacketCounts counts_;
  std::atomic<bool> decoding_ = false;
  std::atomic<bool> impatient_ = false;
  DeliveryQueue queue_;
  Assembler assembler_;
  UdpSocket socket_;
  ReceiveRing ring_;
  std::jthread thread_;
};

}  // namespace

std::size_t receive_buffer_bytes(const Stream& stream) {
  return static_cast<std::size_t>(std::clamp(0.1 * bytes_per_s(stream), 0x1p22, 0x1p28));
}

std::unique_ptr<LiveSource> open_udp_source(const InputSettings& input) { return std::make_unique<UdpSource>(input); }

}  // namespace dechirp::packets
