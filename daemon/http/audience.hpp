#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/site.hpp"

namespace dechirp::http {

/// The most that waits for one page. Spectra stop far sooner, which leaves the room to detections.
inline constexpr std::size_t kMaxPageBacklogBytes = 1 << 20;
inline constexpr std::size_t kMaxSpectrumBacklogBytes = 128 << 10;

/// A server-sent event. `json` is on one line.
inline std::string stream_message(std::string_view name, std::string_view json) {
  return std::string("event: ").append(name).append("\ndata: ").append(json).append("\n\n");
}

/// The pages that are open.
class Audience {
 public:
  void add(const std::shared_ptr<Stream>& page) { pages_.push_back(page); }

  /// Forgets those that have left.
  std::size_t count() {
    std::erase_if(pages_, [](const std::weak_ptr<Stream>& page) { return page.expired(); });
    return pages_.size();
  }

  /// Sends a message to each page whose backlog is under `max_backlog_bytes`. `make_json` is called only if one is.
  template <class MakeJson>
  void tell(std::string_view name, const MakeJson& make_json, std::size_t max_backlog_bytes = kMaxPageBacklogBytes) {
    std::string message;
    for (const std::weak_ptr<Stream>& weak : pages_) {
      const std::shared_ptr<Stream> page = weak.lock();
      if (!page || page->backlog_bytes() >= max_backlog_bytes) continue;
      if (message.empty()) message = stream_message(name, make_json());
      page->send(message);
    }
  }

 private:
  std::vector<std::weak_ptr<Stream>> pages_;
};

}  // namespace dechirp::http
