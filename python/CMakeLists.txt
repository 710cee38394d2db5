set(package ${PROJECT_BINARY_DIR}/python/headrace)

# The package has its own copy of the libraries, so it can be moved anywhere. The name keeps them
# apart from any other libheadrace in the process.
headrace_add_libraries(headrace_package ${package})

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(headrace_python MODULE ${native_sources})
target_compile_definitions(headrace_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
# Python's slot tables keep functions in void pointers, which POSIX allows and ISO C does not.
target_compile_options(headrace_python PRIVATE -Wno-pedantic)
target_link_libraries(headrace_python PRIVATE headrace_package)
add_dependencies(headrace_python headrace_package_hdf5)
set_target_properties(headrace_python PROPERTIES
  OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  install(TARGETS headrace_python headrace_package headrace_package_hdf5 DESTINATION headrace)
  install(FILES _headrace_command.py DESTINATION .)
  if(HEADRACE_BUNDLED_LICENSES) # a folder, from scripts/wheel.sh
    install(DIRECTORY ${HEADRACE_BUNDLED_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  endif()
else()
  file(GLOB modules CONFIGURE_DEPENDS headrace/*.py headrace/*.pyi headrace/py.typed)
  file(GLOB dask_modules CONFIGURE_DEPENDS headrace/dask/*.py)
  add_custom_target(headrace_python_modules
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}/dask
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${dask_modules} ${package}/dask
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package}
    COMMENT "Copying the Python modules"
    VERBATIM)
  add_dependencies(headrace_python headrace_python_modules)
endif()
