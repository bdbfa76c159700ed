#include "pipeline/copier.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <system_error>

namespace dechirp {
namespace {

constexpr std::size_t kPieceBytes = 128 << 10;
/// A helper that has not finished its piece by then has lost its core, perhaps to the caller.
constexpr std::chrono::microseconds kLongestPiece{100};

}  // namespace

Copier::~Copier() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  called_.notify_all();
}

void Copier::add(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += kPieceBytes) {
    pieces_.push_back({to + at, from + at, std::min(kPieceBytes, bytes - at)});
  }
  bytes_ += bytes;
}

void Copier::finish() {
  unfinished_ = std::ssize(pieces_);
  unclaimed_ = std::ssize(pieces_);
  if (bytes_ >= kLeastSharedBytes) call_helpers();
  if (!copy_pieces()) {
    const auto patience = std::chrono::steady_clock::now() + kLongestPiece;
    while (unfinished_ > 0 && std::chrono::steady_clock::now() < patience) continue;
  }
  if (unfinished_ > 0) {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return unfinished_ == 0; });
  }
  pieces_.clear();
  bytes_ = 0;
}

void Copier::call_helpers() {
  try {
    for (; helpers_to_start_ > 0; --helpers_to_start_) helpers_.emplace_back([this] { help(); });
  } catch (const std::system_error&) {
    helpers_to_start_ = 0;  // Fewer threads only copy more slowly.
  }
  // Without the lock, a helper that has just found no piece could miss the call.
  { const std::lock_guard lock(mutex_); }
  called_.notify_all();
}

void Copier::help() {
  std::unique_lock lock(mutex_);
  while (true) {
    called_.wait(lock, [this] { return stopping_ || unclaimed_ > 0; });
    if (stopping_) return;
    lock.unlock();
    const bool was_last = copy_pieces();
    lock.lock();
    if (was_last) finished_.notify_one();
  }
}

bool Copier::copy_pieces() {
  for (std::int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
    const Piece piece = *(pieces_.end() - left);
    std::memcpy(piece.to, piece.from, piece.bytes);
    if (--unfinished_ == 0) return true;
  }
  return false;
}

}  // namespace dechirp
