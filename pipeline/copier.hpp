#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace dechirp {

/// Copies memory for one calling thread. One core copies more slowly than a GPU's bus carries, so helpers share a large
/// batch. They start with the first such batch and sleep between batches, and the caller never waits for one to wake.
class Copier {
 public:
  /// A smaller batch is done before a helper is awake.
  static constexpr std::size_t kLeastSharedBytes = 1 << 20;

  explicit Copier(std::uint32_t helpers) : helpers_to_start_(helpers) {}
  ~Copier();
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;

  /// Both ranges must last until `finish`.
  void add(std::byte* to, const std::byte* from, std::size_t bytes);
  /// Returns when all that was added has been copied.
  void finish();

 private:
  struct Piece {
    std::byte* to = nullptr;
    const std::byte* from = nullptr;
    std::size_t bytes = 0;
  };

  void call_helpers();
  void help();
  /// Returns whether it finished the batch.
  bool copy_pieces();

  std::vector<Piece> pieces_;
  std::size_t bytes_ = 0;
  /// Whoever counts this down from above zero has claimed a piece, and only then may read `pieces_`.
  std::atomic<std::int64_t> unclaimed_ = 0;
  std::atomic<std::int64_t> unfinished_ = 0;

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable finished_;
  bool stopping_ = false;
  std::uint32_t helpers_to_start_;
  std::vector<std::jthread> helpers_;
};

}  // namespace dechirp
