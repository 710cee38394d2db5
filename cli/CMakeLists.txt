if(SKBUILD)
  return()
endif()

find_package(PNG 1.6)
if(NOT PNG_FOUND)
  message(FATAL_ERROR "libpng is missing. On Debian or Ubuntu: apt-get install libpng-dev")
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(headrace_cli ${cli_sources})
target_link_libraries(headrace_cli PRIVATE headrace PNG::PNG Threads::Threads m)
add_dependencies(headrace_cli headrace_hdf5)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(headrace_cli PROPERTIES
  OUTPUT_NAME headrace INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS headrace_cli)

if(HEADRACE_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)
endif()
