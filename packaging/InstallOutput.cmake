# install_output(PATH COMMAND ...) installs what a pipe of commands prints. It runs at install time.
function(install_output path)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  set(file "$ENV{DESTDIR}${path}")
  cmake_path(GET path PARENT_PATH folder)
  # Unlike MAKE_DIRECTORY, this makes the folder as every other installed one is made.
  file(INSTALL DESTINATION "${folder}" TYPE DIRECTORY MESSAGE_NEVER FILES "")
  message(STATUS "Installing: ${file}")
  execute_process(${ARGN} OUTPUT_FILE "${file}" COMMAND_ERROR_IS_FATAL ANY)
  file(CHMOD "${file}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()
