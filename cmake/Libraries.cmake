# The two shared libraries. src/bridge/bridge.h says why there are two.

file(GLOB public_headers CONFIGURE_DEPENDS include/headrace/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
foreach(header IN LISTS public_headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nHR_API [^(]+" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ *\n](hr_[a-z0-9_]+)$" "\\1")
  list(APPEND public_functions ${declarations})
endforeach()
configure_file(cmake/exports.map.in exports.map @ONLY)
file(CONFIGURE OUTPUT exports_hdf5.map CONTENT "HEADRACE_HDF5 { global: *; };\n")

# Makes the target `name`, and beside it in `folder` the target `name`_hdf5, which it loads.
function(headrace_add_libraries name folder)
  add_library(${name} SHARED $<TARGET_OBJECTS:headrace_internal>)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE headrace_internal)
  set(map ${PROJECT_BINARY_DIR}/exports.map)
  target_link_options(${name} PRIVATE LINKER:--version-script,${map})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${map})

  add_library(${name}_hdf5 MODULE $<TARGET_OBJECTS:headrace_hdf5_internal>)
  target_link_libraries(${name}_hdf5 PRIVATE ${name} ${HDF5_C_LIBRARIES} Threads::Threads m)
  target_link_options(${name}_hdf5 PRIVATE LINKER:-Bsymbolic,--no-undefined
                      LINKER:--version-script,${PROJECT_BINARY_DIR}/exports_hdf5.map)
  set_target_properties(${name}_hdf5 PROPERTIES
    OUTPUT_NAME headrace_hdf5 LIBRARY_OUTPUT_DIRECTORY ${folder}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endfunction()
