#pragma once

#include <string>

#include "io/zmq/subscriber.hpp"

// Results as lines for people to read.
namespace dechirp {

std::string table_heading();
/// A detection fills the heading's columns, and an event its index; a signal, a status or an array is one line of its
/// own shape.
std::string table_row(const Result& result);

}  // namespace dechirp
