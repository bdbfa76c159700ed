# Adds what only the package holds. `cmake --install` leaves /etc alone, because it could not tell an edited file.
set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(COPY ${stage}/usr/share/dechirp/dechirp.toml DESTINATION ${stage}/etc/dechirp)

set(doc ${stage}/usr/share/doc/dechirp)
file(COPY_FILE ${doc}/LICENSE ${doc}/copyright)
file(APPEND ${doc}/copyright "
That is the licence of the source. The programs and libraries link FFTW, so their binaries fall under the GNU General
Public License, version 2 or later: see /usr/share/common-licenses/GPL-2.
")

set(python ${stage}/usr/lib/python3/dist-packages)
file(COPY ${doc}/clients/python/src/dechirp DESTINATION ${python})
execute_process(
  COMMAND env -u DESTDIR cmake --install ${CPACK_DECHIRP_BUILD} --component python --strip --prefix ${python}
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

# dpkg-shlibdeps sees only the libraries that are linked.
foreach(soname IN LISTS CPACK_DECHIRP_LATE_SONAMES)
  execute_process(COMMAND dpkg-query --search */${soname} OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${package}")
endforeach()

# Folders would otherwise follow the umask of whoever builds the package.
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
