#pragma once

#include <string>
#include <vector>

#include "io/zmq/subscriber.hpp"
#include "signal/results.hpp"

// Published results, back in the form that the pipeline gave them. Both throw InputError, naming the field, for a
// message that is not such a result.
namespace dechirp {

Detection parse_detection(const Result& result);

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
