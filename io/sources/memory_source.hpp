#pragma once

#include <algorithm>
#include <deque>
#include <utility>

#include "io/source.hpp"

namespace dechirp {

/// Blocks that are already in memory, which their `owner` or the caller keeps alive.
class MemorySource final : public Source {
 public:
  MemorySource(SourceInfo info, std::deque<Block> blocks) : info_(std::move(info)), blocks_(std::move(blocks)) {
    info_.origin = SourceInfo::Origin::stored;
    info_.samples = 0;
    for (const Block& block : blocks_) *info_.samples += info_.samples_in(block);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  Block read(std::size_t count) override {
    while (!blocks_.empty() && blocks_.front().samples.empty()) blocks_.pop_front();
    if (blocks_.empty()) return {};
    Block& rest = blocks_.front();
    Block piece = rest;
    piece.samples = rest.samples.first(std::min(count * info_.sample_bytes(), rest.samples.size()));
    rest = {.samples = rest.samples.subspan(piece.samples.size()), .owner = rest.owner};
    return piece;
  }

 private:
  SourceInfo info_;
  std::deque<Block> blocks_;
};

}  // namespace dechirp
