#pragma once

#include <complex>

namespace dechirp {

/// One complex sample.
using Iq = std::complex<float>;

}  // namespace dechirp
