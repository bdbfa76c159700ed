#include "pictures/sample_store.hpp"

#include <algorithm>
#include <cmath>

#include "signal/delay_law.hpp"
#include "signal/stamp.hpp"

namespace dechirp {
namespace {

/// Pieces are copied whole.
constexpr std::size_t kMaxPieceBytes = 64 << 10;
/// What the containers spend on one, which bounds them when blocks are tiny.
constexpr double kPieceOverheadBytes = 256;
constexpr double kLeastMarginVoltages = 4096;
constexpr double kLeastMarginSpectra = 128;

double dispersion_sweep_s(const Signal& signal) {
  const double* dm = std::get_if<double>(signal.find("dm"));
  return dm != nullptr && signal.low_hz() > 0 ? std::abs(dm_delay_s(*dm, signal.low_hz(), signal.high_hz())) : 0;
}

}  // namespace

std::int64_t SampleStore::Shelf::capacity_samples() const {
  return static_cast<std::int64_t>(capacity_bytes_) / static_cast<std::int64_t>(sample_bytes_);
}

double SampleStore::Shelf::bytes_of(const Piece& piece) const {
  return static_cast<double>(piece.excerpt.samples * sample_bytes_) + kPieceOverheadBytes;
}

void SampleStore::Shelf::add(Piece piece) {
  const auto place_of = [](const Piece& each) {
    return std::pair(each.epoch, each.excerpt.index + each.excerpt.samples);
  };
  const auto [place, is_new] = places_.try_emplace(place_of(piece));
  if (!is_new) return pieces.splice(pieces.end(), pieces, place->second);
  bytes_ += bytes_of(piece);
  place->second = pieces.insert(pieces.end(), std::move(piece));
  for (; bytes_ > capacity_bytes_; pieces.pop_front()) {
    bytes_ -= bytes_of(pieces.front());
    places_.erase(place_of(pieces.front()));
  }
}

void SampleStore::Shelf::find(const SampleRange& range, std::map<std::int64_t, Piece>& found) const {
  for (auto place = places_.upper_bound({range.epoch, range.first}); place != places_.end(); ++place) {
    const Piece& piece = *place->second;
    if (piece.epoch != range.epoch || piece.excerpt.index >= range.end) return;
    found.try_emplace(piece.excerpt.index, piece);
  }
}

SampleStore::SampleStore(Stream stream, double bytes)
    : stream_(std::move(stream)),
      bytes_(bytes),
      offers_(stream_.sample_bytes(), bytes / 2),
      latest_(stream_.sample_bytes(), bytes / 2),
      signals_(stream_.sample_bytes(), bytes / 4),
      viewed_(stream_.sample_bytes(), bytes / 4) {}

bool SampleStore::suits(const Stream& stream, double bytes) {
  return std::max(stream.sample_rate_hz, 1.0) * static_cast<double>(stream.sample_bytes()) <= bytes / 2;
}

Excerpt SampleStore::part_of(const Excerpt& excerpt, std::int64_t first, std::int64_t end) const {
  const std::int64_t skipped = std::max<std::int64_t>(first - excerpt.index, 0);
  Excerpt part{excerpt.index + skipped,
               std::min(end - excerpt.index, excerpt.samples) - skipped,
               {},
               {excerpt.bytes, excerpt.bytes.get() + skipped * stream_.sample_bytes()}};
  if (excerpt.time_ns)
    part.time_ns = Stamp{excerpt.index, *excerpt.time_ns}.time_at(part.index, stream_.sample_rate_hz);
  return part;
}

void SampleStore::offer(const HeldEpoch& epoch, const std::vector<Excerpt>& excerpts) {
  const auto step = static_cast<std::int64_t>(std::max<std::size_t>(kMaxPieceBytes / stream_.sample_bytes(), 1));
  const std::scoped_lock lock(offers_mutex_);
  for (const Excerpt& excerpt : excerpts) {
    for (std::int64_t first = excerpt.index; first < excerpt.index + excerpt.samples; first += step) {
      offers_.add({epoch.epoch, epoch.center_frequency_hz, part_of(excerpt, first, first + step)});
    }
  }
}

void SampleStore::take_offers() {
  Shelf taken(stream_.sample_bytes(), bytes_ / 2);
  {
    const std::scoped_lock lock(offers_mutex_);
    std::swap(taken, offers_);
  }
  const std::scoped_lock lock(shelves_mutex_);
  for (Piece& piece : taken.pieces) latest_.add(std::move(piece));
}

std::map<std::int64_t, SampleStore::Piece> SampleStore::keep(const SampleRange& range, Shelf& shelf) {
  std::map<std::int64_t, Piece> found;
  std::unique_lock lock(shelves_mutex_);
  for (const Shelf* each : {&viewed_, &signals_, &latest_}) each->find(range, found);
  lock.unlock();

  std::vector<Piece> copies;
  std::int64_t room = shelf.capacity_samples();
  for (auto next = found.begin(); next != found.end() && (room -= next->second.excerpt.samples) >= 0; ++next) {
    Piece& piece = copies.emplace_back(next->second);
    if (std::exchange(piece.is_copy, true)) continue;
    const std::byte* const bytes = piece.excerpt.bytes.get();
    const auto copy =
        std::make_shared<std::vector<std::byte>>(bytes, bytes + piece.excerpt.samples * stream_.sample_bytes());
    piece.excerpt.bytes = {copy, copy->data()};
  }
  lock.lock();
  for (Piece& piece : copies) shelf.add(std::move(piece));
  return found;
}

void SampleStore::keep_around(const Signal& signal) {
  // One signal leaves room for others.
  const std::int64_t most = signals_.capacity_samples() / 4;
  const double least = stream_.spectra ? kLeastMarginSpectra : kLeastMarginVoltages;
  const double wanted = std::max(least, std::min(16.0 * signal.samples, stream_.sample_rate_hz / 4)) +
                        dispersion_sweep_s(signal) * stream_.sample_rate_hz;
  const std::int64_t margin = std::llround(std::fmin(wanted, most / 2.0));
  const std::int64_t kept = std::min(signal.samples, most);
  const auto keep_from = [&](std::int64_t first) {
    return !keep({signal.epoch, first - margin, first + kept + margin}, signals_).empty();
  };
  if (!keep_from(signal.index) && !signal.open) keep_from(signal.index + signal.samples - kept);
}

Recollection SampleStore::recall(const SampleRange& range) {
  Recollection recalled;
  for (const auto& [index, piece] : keep(range, viewed_)) {
    recalled.center_frequency_hz = piece.center_frequency_hz;
    recalled.excerpts.push_back(part_of(piece.excerpt, range.first, range.end));
  }
  return recalled;
}

}  // namespace dechirp
