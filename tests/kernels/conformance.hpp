#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

// Tests that hold any back end to the reference. A back end's test program links dechirp_conformance and instantiates
// both suites.
namespace dechirp::test {

struct BackendCase {
  std::string name;
  std::function<std::unique_ptr<Backend>(const BackendPlan&)> make;

  friend void PrintTo(const BackendCase& backend, std::ostream* out) { *out << backend.name; }
};

/// The same back end after its self-test, which must pass and leave no trace.
BackendCase self_tested(const BackendCase& backend);

/// Each feature once.
class Conformance : public testing::TestWithParam<BackendCase> {};

/// Drift and dispersion at one length.
class AtLength : public testing::TestWithParam<std::tuple<BackendCase, std::uint32_t>> {};

/// Every power of two from 2^6 to 2^22, and lengths with other factors.
std::vector<std::uint32_t> every_length();

}  // namespace dechirp::test
