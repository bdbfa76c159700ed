#pragma once

#include <memory>
#include <vector>

#include "config/settings.hpp"
#include "daemon/http/site.hpp"
#include "dumps/dump.hpp"
#include "pictures/sample_store.hpp"
#include "signal/status.hpp"

namespace dechirp::http {

inline constexpr std::string_view kPicturePath = "/picture";
inline constexpr std::string_view kSamplesPath = "/samples.sigmf";
inline constexpr std::int64_t kMaxDownloadBytes = 64'000'000;

/// Whether the service keeps samples for its page.
bool keeps_samples(const Settings& settings);

/// The answers that are made of samples. They are slow, so each is left to the listener's worker.
class SampleRoutes {
 public:
  explicit SampleRoutes(const Settings& settings);

  /// Null if no samples are kept.
  [[nodiscard]] SampleStore* store() { return store_.get(); }

  /// A line of JSON, and then [column][row] of little-endian int16: hundredths of a dB, or -32768 for no samples.
  /// `status` is null until the searches are ready.
  Response picture(const Request& request, const Status* status);
  /// `found` holds recent results, of which those in the range become annotations.
  Response samples(const Request& request, Dump found);

 private:
  /// Only what describes the samples. The configuration's text is not for whoever can reach the page.
  std::shared_ptr<const Settings> settings_;
  std::unique_ptr<SampleStore> store_;
  /// One at a time, because each is held in memory until it is sent.
  std::weak_ptr<void> download_;
};

}  // namespace dechirp::http
