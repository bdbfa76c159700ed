#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "dechirp/signal.hpp"
#include "pipeline/excerpt.hpp"
#include "signal/stream.hpp"

namespace dechirp {

/// The samples [first, end) of an epoch.
struct SampleRange {
  std::int64_t epoch = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// What there is of a range, in order.
struct Recollection {
  double center_frequency_hz = 0;
  std::vector<Excerpt> excerpts{};
};

/// Samples to look at later, in bounded memory. Half of it is for the latest, a quarter for those around signals, and a
/// quarter for those that were looked at. Each part forgets its oldest. Any thread may call it.
class SampleStore {
 public:
  SampleStore(Stream stream, double bytes);

  /// Whether that much memory is worth having: the latest samples would last for a second or more.
  static bool suits(const Stream& stream, double bytes);

  /// Copies nothing, and never waits for the other members.
  void offer(const HeldEpoch& epoch, const std::vector<Excerpt>& excerpts);
  /// Makes what was offered the latest. Call it a few times a second.
  void take_offers();
  /// Keeps its start, or all of it if it is short, with what a picture needs on either side. If its start has gone, it
  /// keeps its end.
  void keep_around(const Signal& signal);
  /// What is recalled is kept, so that it can be looked at again.
  Recollection recall(const SampleRange& range);

 private:
  struct Piece {
    std::int64_t epoch = 0;
    double center_frequency_hz = 0;
    Excerpt excerpt;
    /// Otherwise it keeps a whole message alive, which only the latest can afford, as they hold the rest of that too.
    bool is_copy = false;
  };

  class Shelf {
   public:
    Shelf(std::size_t sample_bytes, double capacity_bytes)
        : sample_bytes_(sample_bytes), capacity_bytes_(capacity_bytes) {}

    [[nodiscard]] std::int64_t capacity_samples() const;
    /// One that is there already becomes the newest.
    void add(Piece piece);
    /// Adds those that overlap the range to `found`, by index, unless it has them.
    void find(const SampleRange& range, std::map<std::int64_t, Piece>& found) const;

    /// Oldest first.
    std::list<Piece> pieces;

   private:
    [[nodiscard]] double bytes_of(const Piece& piece) const;

    std::size_t sample_bytes_;
    double capacity_bytes_;
    double bytes_ = 0;
    /// By epoch and end.
    std::map<std::pair<std::int64_t, std::int64_t>, std::list<Piece>::iterator> places_;
  };

  [[nodiscard]] Excerpt part_of(const Excerpt& excerpt, std::int64_t first, std::int64_t end) const;
  /// Returns the pieces of the range, and puts copies of as many as fit on the shelf.
  std::map<std::int64_t, Piece> keep(const SampleRange& range, Shelf& shelf);

  Stream stream_;
  double bytes_;
  std::mutex offers_mutex_;
  Shelf offers_;
  std::mutex shelves_mutex_;
  Shelf latest_;
  Shelf signals_;
  Shelf viewed_;
};

}  // namespace dechirp
