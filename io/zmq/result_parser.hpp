#pragma once

#include <string>
#include <vector>

#include "dechirp/profile.hpp"
#include "io/zmq/subscriber.hpp"
#include "signal/event.hpp"
#include "signal/results.hpp"
#include "signal/status.hpp"

// Published results, back in the form that the pipeline gave them. A detection, a signal, an event or an
// array that is not whole throws InputError, naming the field.
namespace dechirp {

Detection parse_detection(const Result& result);
/// Whatever numbers and text the object has beyond the common keys become its `values`.
Signal parse_signal(const Result& result);
/// Its search, its time and whether it is open.
Profile parse_profile_heading(const Result& result);
/// Of a status, its `input` and its searches' names and grids alone. Empty if it lacks them, as an older service's
/// does.
std::optional<Status> parse_description(const Result& result);
/// Empty for any event but `dump` and `dump_failed`.
std::optional<Event> parse_dump_event(const Result& result);

/// A message of `power/` or `spectrum/`, which must outlive it.
class ParsedArray {
 public:
  explicit ParsedArray(const Result& result);
  ParsedArray(const ParsedArray&) = delete;
  ParsedArray& operator=(const ParsedArray&) = delete;

  /// Its rate and step are above 0, and every row has the same number of columns, at least one.
  [[nodiscard]] const PowerArray& array() const { return array_; }

 private:
  std::vector<double> trials_;
  std::vector<std::string> labels_;
  PowerArray array_;
};

}  // namespace dechirp
