#include "io/sinks/signal_annotation.hpp"

#include <nlohmann/json.hpp>

#include "io/sinks/signal_words.hpp"
#include "signal/json.hpp"

namespace dechirp {

nlohmann::ordered_json sigmf_annotation(const Signal& signal, std::int64_t start, std::int64_t end) {
  const std::string rate = rate_words(signal);
  std::string comment = frequency_words(signal);
  for (const std::string& words : {repeat_words(signal), value_words(signal)}) {
    if (!words.empty()) comment += "; " + words;
  }
  nlohmann::ordered_json annotation{{"core:sample_start", start},
                                    {"core:sample_count", end - start},
                                    {"core:freq_lower_edge", signal.low_hz()},
                                    {"core:freq_upper_edge", signal.high_hz()},
                                    {"core:label", signal.class_name + (rate.empty() ? "" : " " + rate)},
                                    {"core:comment", comment + "; SNR " + snr_words(signal)},
                                    {"core:generator", "dechirp"}};
  annotation[kSigmfSignalKey] = nlohmann::ordered_json::parse(to_json(signal, 0));
  annotation[kSigmfSignalKey].erase("seq");
  return annotation;
}

}  // namespace dechirp
