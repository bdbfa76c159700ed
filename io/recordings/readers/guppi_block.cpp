#include "io/recordings/readers/guppi_block.hpp"

#include <algorithm>
#include <vector>

#include "signal/transpose.hpp"

namespace dechirp {
namespace {

class BlockByTime final : public ByteSource {
 public:
  BlockByTime(ByteStream& stream, const GuppiShape& shape)
      : stream_(stream),
        shape_(shape),
        channel_bytes_(shape.block_bytes / shape.channels),
        unit_bytes_(std::max<std::size_t>(shape.bytes_of(1), 1)),
        row_bytes_(unit_bytes_ * shape.channels) {}

  /// Only reading a pipe tells how much it has.
  std::uint64_t size() {
    if (!stream_.left()) load();
    const std::uint64_t stored = stream_.left() ? std::min(*stream_.left(), shape_.block_bytes) : stored_.size();
    const std::uint64_t before_last = shape_.block_bytes - channel_bytes_;
    return (stored - std::min(stored, before_last)) / unit_bytes_ * row_bytes_;
  }

  std::size_t read(std::byte* into, std::size_t count) override {
    std::size_t done = 0;
    while (done < count) {
      if ((position_ < turned_from_ || position_ >= turned_from_ + turned_.size()) && !turn()) break;
      const std::size_t step = std::min<std::size_t>(count - done, turned_from_ + turned_.size() - position_);
      std::memcpy(into + done, &turned_[position_ - turned_from_], step);
      done += step;
      position_ += step;
    }
    return done;
  }

  bool seek(std::int64_t count) override {
    position_ += count;
    return true;
  }

 private:
  static constexpr std::size_t kTurnedBytes = 256 << 10;
  static constexpr std::size_t kLeastTurnedRows = 32;

  void load() {
    if (stored_.empty()) stored_ = stream_.take(shape_.block_bytes);
  }

  /// Returns whether there is more.
  bool turn() {
    load();
    const std::uint64_t before_last = shape_.block_bytes - channel_bytes_;
    const std::uint64_t whole = (stored_.size() - std::min<std::uint64_t>(stored_.size(), before_last)) / unit_bytes_;
    const std::uint64_t first = position_ / row_bytes_;
    if (first >= whole) return false;
    const std::size_t rows =
        std::min<std::uint64_t>(std::max(kTurnedBytes / row_bytes_, kLeastTurnedRows), whole - first);
    turned_from_ = first * row_bytes_;
    turned_.resize(rows * row_bytes_);
    const auto* const from = reinterpret_cast<const std::byte*>(&stored_[first * unit_bytes_]);
    transpose(from, channel_bytes_, shape_.channels, rows, unit_bytes_, turned_.data());
    if (shape_.sample_bits() < 8) part_shared_bytes();
    return true;
  }

  /// Where each byte holds two samples of one channel, a row holds two of all the channels.
  void part_shared_bytes() {
    std::vector<std::byte> halves(2 * row_bytes_);
    for (std::size_t row = 0; row < turned_.size(); row += row_bytes_) {
      for (std::size_t channel = 0; channel < row_bytes_; ++channel) {
        halves[channel] = turned_[row + channel] >> 4;
        halves[row_bytes_ + channel] = turned_[row + channel] & std::byte{0xf};
      }
      for (std::size_t i = 0; i < row_bytes_; ++i) turned_[row + i] = halves[2 * i] << 4 | halves[2 * i + 1];
    }
  }

  ByteStream& stream_;
  GuppiShape shape_;
  std::uint64_t channel_bytes_;
  /// Of a sample of one channel, or of two that share a byte; and of those of all channels.
  std::size_t unit_bytes_;
  std::size_t row_bytes_;
  std::string stored_;
  /// Both count the bytes that are given out.
  std::uint64_t position_ = 0;
  std::uint64_t turned_from_ = 0;
  std::vector<std::byte> turned_;
};

}  // namespace

ByteStream guppi_block_by_time(ByteStream& stream, const GuppiShape& shape) {
  auto block = std::make_unique<BlockByTime>(stream, shape);
  const std::uint64_t size = block->size();
  return {std::move(block), stream.name(), size};
}

}  // namespace dechirp
