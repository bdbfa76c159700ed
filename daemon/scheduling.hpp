#pragma once

#include "config/tables/service.hpp"

// These throw InputError for what the system refuses.
namespace dechirp {

/// Call before the threads that do the work start, since they inherit the choice of CPUs.
void tune_process(const ServiceSettings& service);

/// Gives the service's priority to the calling thread and to ZeroMQ's, through which every sample and result passes.
/// The others, which compute, compile, serve pages and write dumps, stay ordinary, as do those started later.
void raise_priority(const ServiceSettings& service);

}  // namespace dechirp
