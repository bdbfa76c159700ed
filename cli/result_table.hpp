#pragma once

#include <string>

#include "cli/signal_table.hpp"
#include "io/zmq/subscriber.hpp"

// Results as lines for people to read.
namespace dechirp {

std::string table_heading();
/// A detection fills the heading's columns, and an event its index; a signal, a status or an array is one line of its
/// own shape.
std::string table_row(const Result& result);
/// With a signal in the columns of those before it.
std::string table_row(const Result& result, SignalTable& signals);

}  // namespace dechirp
