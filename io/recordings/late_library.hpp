#pragma once

#include <mutex>

// CFITSIO, HDF5 and libpcap bring over thirty libraries with them, which would slow every start of the programs. So
// they are not linked: each is loaded when a file first needs it.
namespace dechirp {

class LateLibrary {
 public:
  /// `package` is what to install if it is missing.
  constexpr LateLibrary(const char* soname, const char* package) : soname_(soname), package_(package) {}

  /// Throws InputError if the library or the symbol is missing.
  void* find(const char* symbol);

 private:
  const char* soname_;
  const char* package_;
  std::once_flag loading_;
  void* handle_ = nullptr;
};

extern LateLibrary cfitsio_library;
extern LateLibrary hdf5_library;
extern LateLibrary pcap_library;

/// Converts to a library's function or variable, so that it is used as if that were linked.
template <class T>
struct LateSymbol {
  LateLibrary& library;
  const char* name;

  operator T&() const { return *reinterpret_cast<T*>(library.find(name)); }
};

}  // namespace dechirp

// Hides a library's global name within this namespace. The second step expands a name that is itself a macro.
#define DECHIRP_LATE(library, name) DECHIRP_LATE_EXPANDED(library, name)
// NOLINTBEGIN(bugprone-macro-parentheses): it is the name that is declared.
#define DECHIRP_LATE_EXPANDED(library, name) \
  inline constexpr LateSymbol<decltype(::name)> name { library, #name }
// NOLINTEND(bugprone-macro-parentheses)
