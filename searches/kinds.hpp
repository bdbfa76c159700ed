#pragma once

#include "config/search.hpp"

namespace dechirp {

/// Those that searches/CMakeLists.txt lists, in its order.
SearchKinds search_kinds();

/// Null if there is no such kind.
const Kind* find_kind(std::string_view name);

}  // namespace dechirp
