#include "dumps/requests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dechirp/error.hpp"
#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

/// Where no search suggests a length.
constexpr double kPlainRequestS = 1;

const HeldEpoch& requested_epoch(const DumpRequest& request, const std::vector<HeldEpoch>& held) {
  if (held.empty()) throw InputError("the history is empty: no samples have arrived");
  if (!request.epoch) return held.back();
  const auto found = std::ranges::find(held, *request.epoch, &HeldEpoch::epoch);
  if (found != held.end()) return *found;
  throw InputError(fmt::format("the history holds epochs {} to {}, and not {}", held.front().epoch, held.back().epoch,
                               *request.epoch));
}

/// Empty if the history does not hold that time of the epoch.
std::optional<std::int64_t> index_at_time(const HeldEpoch& epoch, std::int64_t time_ns, double rate_hz) {
  if (!epoch.time_ns) return std::nullopt;
  const long double offset = (static_cast<long double>(time_ns) - *epoch.time_ns) * rate_hz / 1e9L;
  if (offset < 0 || offset > epoch.end - epoch.first) return std::nullopt;
  return epoch.first + std::llround(offset);
}

[[noreturn]] void refuse_time(const HeldEpoch& epoch, std::int64_t time_ns, double rate_hz) {
  if (!epoch.time_ns) throw InputError("the sender has stated no UTC in this epoch; ask by index instead");
  throw InputError(fmt::format("{} is {}: the history holds {:.3f} s from {}", iso_timestamp(time_ns),
                               time_ns < *epoch.time_ns ? "too long ago" : "in the future",
                               static_cast<double>(epoch.end - epoch.first) / rate_hz, iso_timestamp(*epoch.time_ns)));
}

std::int64_t requested_samples(const DumpRequest& request, const InputSettings& input, const DumpWindows& windows) {
  if (request.duration_s) {
    if (!(*request.duration_s > 0)) throw InputError("the duration must be above 0");
    if (*request.duration_s > input.history_s) {
      throw InputError(fmt::format("{} s is longer than the history, {:.4g} s; ask for less, or raise dump.history_s",
                                   *request.duration_s, input.history_s));
    }
    return std::max<std::int64_t>(std::llround(*request.duration_s * input.sample_rate_hz), 1);
  }
  std::int64_t longest = windows.empty() ? std::llround(std::ceil(kPlainRequestS * input.sample_rate_hz)) : 1;
  for (const auto& [search, window] : windows) longest = std::max(longest, window.before + window.after);
  return std::min<std::int64_t>(longest, std::llround(std::ceil(input.history_s * input.sample_rate_hz)));
}

}  // namespace

RequestedStretch locate_request(const DumpRequest& request, const std::vector<HeldEpoch>& held,
                                const InputSettings& input, const WindowsAtCenter& windows) {
  if (request.index && request.time_ns) throw InputError("give an index or a time, not both");
  const double rate_hz = input.sample_rate_hz;
  const HeldEpoch* epoch = &requested_epoch(request, held);
  std::optional<std::int64_t> middle = request.index;
  if (request.time_ns) {
    middle = index_at_time(*epoch, *request.time_ns, rate_hz);
    // A time says by itself which epoch is meant.
    for (auto older = held.rbegin(); !middle && !request.epoch && older != held.rend(); ++older) {
      middle = index_at_time(*older, *request.time_ns, rate_hz);
      if (middle) epoch = &*older;
    }
    if (!middle) refuse_time(*epoch, *request.time_ns, rate_hz);
  }
  if (middle && (*middle < epoch->first || *middle > epoch->end)) {
    throw InputError(fmt::format("index {} is {}: the history holds {} to {} of epoch {}", *middle,
                                 *middle < epoch->first ? "too long ago" : "in the future", epoch->first, epoch->end,
                                 epoch->epoch));
  }
  const std::int64_t samples = requested_samples(request, input, windows(epoch->center_frequency_hz));
  const std::int64_t end = middle ? *middle + (samples + 1) / 2 : epoch->end;
  return {*epoch, std::max<std::int64_t>(end - samples, 0), end};
}

}  // namespace dechirp
