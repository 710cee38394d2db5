if(SKBUILD)
  set(library headrace_package)
  set(destination headrace) # where _headrace_command.py looks
  set(bin_to_lib "")
else()
  set(library headrace)
  set(destination ${CMAKE_INSTALL_BINDIR})
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(headrace_cli ${cli_sources})
target_link_libraries(headrace_cli PRIVATE ${library} PNG::PNG Threads::Threads m)
add_dependencies(headrace_cli ${library}_hdf5)
set_target_properties(headrace_cli PROPERTIES
  OUTPUT_NAME headrace INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS headrace_cli DESTINATION ${destination})

if(HEADRACE_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)
endif()
