#include "io/recordings/readers/packed.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace dechirp {
namespace {

std::int8_t level_of(unsigned code, unsigned bits, Coding coding) {
  // In the ratio of 3.336 that keeps the most sensitivity.
  constexpr std::array<std::int8_t, 4> kTwoBitLevels{-40, -12, 12, 40};
  const unsigned count = 1U << bits;
  if (coding == Coding::twos_complement) code ^= count / 2;
  if (coding == Coding::descending) code = count - 1 - code;
  return bits == 2 ? kTwoBitLevels.at(code) : static_cast<std::int8_t>(code - count / 2);
}

class Unpacker final : public Container {
 public:
  Unpacker(ContainerPtr packed, Coding coding)
      : packed_(std::move(packed)), per_byte_(packed_->layout().values_per_byte) {
    const unsigned bits = 8 / per_byte_;
    layout_ = packed_->layout();
    layout_.notes.emplace_back("bits", std::to_string(bits));
    for (unsigned byte = 0; byte < values_.size(); ++byte) {
      for (unsigned i = 0; i < per_byte_; ++i) {
        values_[byte][i] = level_of(byte >> (8 - bits * (i + 1)) & ((1U << bits) - 1), bits, coding);
      }
    }
  }

  std::optional<Segment> next_segment() override { return packed_->next_segment(); }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    std::uint64_t done = from_split_byte(count, into);
    const std::uint64_t whole = (count - done) / per_byte_;
    if (into != nullptr) bytes_.resize(whole);
    const std::uint64_t got = packed_->advance(whole, into != nullptr ? bytes_.data() : nullptr);
    for (std::uint64_t i = 0; into != nullptr && i < got; ++i) {
      std::memcpy(into + done + i * per_byte_, values_of(bytes_[i]), per_byte_);
    }
    done += got * per_byte_;
    if (got < whole || done == count || packed_->advance(1, &split_) == 0) return done;
    split_left_ = per_byte_;
    return done + from_split_byte(count - done, into != nullptr ? into + done : nullptr);
  }

 private:
  [[nodiscard]] const std::int8_t* values_of(std::byte byte) const {
    return values_[std::to_integer<std::size_t>(byte)].data();
  }

  std::uint64_t from_split_byte(std::uint64_t count, std::byte* into) {
    count = std::min(count, split_left_);
    if (into != nullptr) std::memcpy(into, values_of(split_) + per_byte_ - split_left_, count);
    split_left_ -= count;
    return count;
  }

  ContainerPtr packed_;
  std::uint64_t per_byte_;
  /// [byte][value]
  std::array<std::array<std::int8_t, 4>, 256> values_{};
  std::vector<std::byte> bytes_;
  /// A byte inside which a read ended, and how many of its values are yet to be given.
  std::byte split_{};
  std::uint64_t split_left_ = 0;
};

}  // namespace

ContainerPtr unpacked(ContainerPtr container, Coding coding) {
  if (container->layout().values_per_byte == 1) return container;
  return std::make_unique<Unpacker>(std::move(container), coding);
}

}  // namespace dechirp
