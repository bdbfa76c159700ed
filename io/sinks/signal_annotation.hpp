#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>

#include "dechirp/signal.hpp"

namespace dechirp {

/// Of the SigMF extension "dechirp". Within a major version, fields are only added.
inline constexpr const char* kSigmfExtensionVersion = "1.0.0";
/// Holds the signal's own object.
inline constexpr const char* kSigmfSignalKey = "dechirp:signal";

/// A SigMF annotation for a signal that takes up a file's samples [start, end).
nlohmann::ordered_json sigmf_annotation(const Signal& signal, std::int64_t start, std::int64_t end);

}  // namespace dechirp
