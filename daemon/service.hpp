#pragma once

#include "program/program.hpp"

namespace dechirp {

struct ServiceOptions {
  ConfigOptions config;
  std::string trace;
  bool check_only = false;
};

/// Serves until SIGTERM or SIGINT, then drains. SIGHUP reloads.
int run_service(const ServiceOptions& options);

}  // namespace dechirp
