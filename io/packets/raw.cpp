#include <fmt/core.h>

#include "dechirp/error.hpp"
#include "io/packets/packet.hpp"

namespace dechirp::packets {
namespace {

/// A header of a fixed size, perhaps with a counter in it, and then samples in the stream's format.
class RawParser final : public Parser {
 public:
  RawParser(const Stream& stream, const PacketSettings& settings)
      : sample_bytes_(stream.sample_bytes()),
        header_bytes_(settings.header_bytes),
        counter_(settings.counter),
        coding_(ValueCoding::of(stream.format.component, settings.big_endian.value_or(false))) {}

  [[nodiscard]] Counting counting() const override {
    if (!counter_) return {};
    return {8 * counter_->bytes, counter_->counts == PacketCounter::Unit::samples};
  }

  Verdict parse(const Datagram& datagram, Packet& packet) override {
    arrivals_ += datagram.dropped_before;
    const Bytes bytes = datagram.bytes;
    if (bytes.size() <= header_bytes_ || (bytes.size() - header_bytes_) % sample_bytes_ != 0) {
      throw InputError(fmt::format("its {} bytes are not a header of {} and whole samples of {}", bytes.size(),
                                   header_bytes_, sample_bytes_));
    }
    packet.payload = bytes.subspan(header_bytes_);
    packet.coding = coding_;
    packet.mark.samples = static_cast<std::int64_t>(packet.payload.size() / sample_bytes_);
    packet.mark.count =
        counter_ ? read_number(bytes.subspan(counter_->offset, counter_->bytes), counter_->big_endian) : arrivals_++;
    return Verdict::data;
  }

 private:
  std::size_t sample_bytes_;
  std::size_t header_bytes_;
  std::optional<PacketCounter> counter_;
  ValueCoding coding_;
  /// Stands in for a counter, so that at least what the kernel drops is a gap.
  std::uint64_t arrivals_ = 0;
};

}  // namespace

std::unique_ptr<Parser> make_raw_parser(const Stream& stream, const PacketSettings& settings) {
  return std::make_unique<RawParser>(stream, settings);
}

}  // namespace dechirp::packets
