#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "dechirp/error.hpp"
#include "io/sinks/array_headers.hpp"
#include "io/sinks/descriptions.hpp"
#include "io/sinks/detection_rows.hpp"
#include "io/zmq/result_parser.hpp"

namespace dechirp {
namespace {

void require_of_result(bool holds) {
  if (!holds) std::abort();
}

void try_detection(const Result& result) {
  const Detection detection = parse_detection(result);
  require_of_result(std::ranges::count(csv_row(detection), '"') % 2 == 0);
  if (suits_cand(detection)) {
    require_of_result(std::ranges::count(cand_row(detection, true), '\t') == 8);
  }
}

void try_array(const Result& result) {
  const ParsedArray parsed(result);
  const PowerArray& array = parsed.array();
  const ArrayShape shape(array);
  require_of_result(shape.trials * shape.rows * shape.bins == result.array.size() && shape.index_step > 0);
  require_of_result(npy_header(array, UINT64_MAX).size() == 128);
  require_of_result(sigproc_header(array, shape.trials - 1, {}).ends_with("HEADER_END"));
  require_of_result(nlohmann::json::accept(describe_array_file(array, shape.trials - 1, {})));
}

}  // namespace
}  // namespace dechirp

/// The input is a message's JSON object, which is tried on every topic with an array of six values.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  Result result{"", nlohmann::json::parse(data, data + size, nullptr, false), std::vector<float>(6)};
  std::ignore = parse_description(result);
  for (const char* topic : {"detection/a/", "power/a/", "spectrum/"}) {
    result.topic = topic;
    try {
      result.topic.starts_with("detection/") ? try_detection(result) : try_array(result);
    } catch (const InputError&) {
      continue;
    }
  }
  return 0;
}
