find_package(CLI11 REQUIRED)

dechirp_sources(sources *.cpp)
dechirp_library(program
  SOURCES ${sources}
  PRIVATE dechirp_config Boost::headers CLI11::CLI11 spdlog::spdlog Threads::Threads)
file(RELATIVE_PATH pages ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/dechirp/man)
target_compile_definitions(dechirp_program PRIVATE DECHIRP_VERSION="${PROJECT_VERSION}" DECHIRP_INSTALLED_PAGES="${pages}")
# Optimising CLI11 takes most of its compile time, and it runs once.
target_compile_options(dechirp_program PRIVATE -O0)

# dechirp_install_program(TARGET SUMMARY) installs a program with the page that its --man-page prints. That copy stays
# out of share/man, which small systems leave empty.
find_program(HELP2MAN help2man REQUIRED)
function(dechirp_install_program target summary)
  set(page $<TARGET_FILE:${target}>.1)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${HELP2MAN} --no-info --help-option=--help2man --name=${summary} --output=${page}
            --include=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/manual.h2m ./${target}
    WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  install(TARGETS ${target})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_DATADIR}/dechirp/man)
endfunction()
