#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>

namespace dechirp::http {

/// A run of items that are numbered from 0 in the order in which they were made.
template <class Item>
struct Numbered {
  std::deque<Item> items;
  /// The number after that of the last item.
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t first() const { return end - items.size(); }

  /// Keeps the newest `capacity`.
  void add(Item item, std::size_t capacity) {
    items.push_back(std::move(item));
    ++end;
    if (items.size() > capacity) items.pop_front();
  }

  void append(Numbered later, std::size_t capacity) {
    if (later.first() != end) items.clear();
    end = later.first();
    for (Item& item : later.items) add(std::move(item), capacity);
  }
};

/// Hands items from one thread to another. A full tray loses its oldest, which shows in the numbers.
template <class Item>
class Tray {
 public:
  explicit Tray(std::size_t capacity) : capacity_(capacity) {}

  void put(Item item) {
    const std::scoped_lock lock(mutex_);
    held_.add(std::move(item), capacity_);
  }

  /// Holds the lock only to swap pointers.
  Numbered<Item> take() {
    Numbered<Item> taken;
    const std::scoped_lock lock(mutex_);
    taken.items.swap(held_.items);
    taken.end = held_.end;
    return taken;
  }

 private:
  std::size_t capacity_;
  std::mutex mutex_;
  Numbered<Item> held_;
};

}  // namespace dechirp::http
