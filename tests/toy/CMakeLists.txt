# Both programs again, from the same objects, with one more kind in their list. The outside tests find them in bin/toy/.
dechirp_kind_list(toy_kinds ${DECHIRP_KINDS} toy)
dechirp_library(toy SOURCES toy.cpp PUBLIC dechirp_pipeline dechirp_config)

function(add_toy_program name objects)
  add_executable(toy_${name})
  target_link_libraries(toy_${name} PRIVATE ${objects} dechirp_toy_kinds dechirp_toy)
  set_target_properties(toy_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/toy)
endfunction()
add_toy_program(dechirp dechirp_cli)
add_toy_program(dechirpd dechirp_daemon)
