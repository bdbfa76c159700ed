# Each is a folder that defines NAME::kKind. Their fields follow the other columns of CSV in this order, so a new kind
# goes last.
set(kinds
  drift
  dispersion
  replica
  lora
  range_doppler
  periodic
)

# dechirp_kind_list(NAME KIND ...) makes the library dechirp_NAME, whose search_kinds() gives those kinds. A program
# links one such list, directly.
function(dechirp_kind_list name)
  foreach(kind IN LISTS ARGN)
    string(APPEND DECLARATIONS "namespace ${kind} { extern const SearchKind kKind; }\n")
    string(APPEND ADDRESSES "&${kind}::kKind, ")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kinds.cpp.in ${name}.cpp @ONLY)
  # An object, since the libraries that call it come anywhere in the order of linking.
  add_library(dechirp_${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_target_properties(dechirp_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(dechirp_${name} PUBLIC dechirp_searches)
endfunction()

list(TRANSFORM kinds APPEND /*.cpp OUTPUT_VARIABLE patterns)
dechirp_sources(sources ${patterns})
dechirp_library(searches SOURCES ${sources} PUBLIC dechirp_config dechirp_pipeline PRIVATE fmt::fmt)
# At -O2 alone, GCC vectorises only loops whose count it knows.
set_source_files_properties(lora/receiver.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
dechirp_kind_list(kinds ${kinds})
set(DECHIRP_KINDS ${kinds} PARENT_SCOPE)
