# Each c/test_NAME.c is one cmocka program. All run with the label "standin", on the stand-in
# driver. Those that include support/gpu.h also run with the label "gpu", on the machine's own.
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "cmocka is missing. On Debian or Ubuntu: apt-get install libcmocka-dev")
endif()

file(GLOB support_sources CONFIGURE_DEPENDS c/support/*.c)
file(GLOB test_sources CONFIGURE_DEPENDS c/test_*.c)
file(GLOB test_kernel_sources CONFIGURE_DEPENDS c/*.cu)

add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC c . ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC headrace_internal ${CMOCKA_LIBRARY})

add_subdirectory(interface)

if(HEADRACE_HAVE_CUDA)
  add_subdirectory(standin)

  # test_gpu_launch finds c/NAME.cu as NAME.fatbin beside the programs.
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  foreach(source IN LISTS test_kernel_sources)
    get_filename_component(name ${source} NAME_WE)
    set(fatbin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}.fatbin)
    headrace_compile_kernels(${source} ${fatbin})
    list(APPEND test_fatbins ${fatbin})
  endforeach()
  add_custom_target(test_kernels DEPENDS ${test_fatbins})

  # With the stand-in at hand, a test that finds no GPU has failed.
  set(standin_environment LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/standin HEADRACE_REQUIRE_GPU=1)
endif()

foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name MATCHES "hdf5|h5ad")
    target_link_libraries(${name} PRIVATE headrace_hdf5_internal)
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS standin ENVIRONMENT "${standin_environment}")

  file(STRINGS ${source} uses_gpu REGEX "#include \"support/gpu.h\"")
  # ThreadSanitizer cannot follow the stand-in's fibres, so its build borrows another's stand-in.
  if(HEADRACE_HAVE_CUDA AND uses_gpu AND NOT HEADRACE_SANITIZE STREQUAL "thread")
    add_dependencies(${name} standin test_kernels)
    add_test(NAME ${name}_gpu COMMAND ${name})
    # NVIDIA's driver maps memory into the gap that ASan would protect, and never frees its own.
    set_tests_properties(${name}_gpu PROPERTIES
      LABELS gpu ENVIRONMENT ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0)
  endif()
endforeach()
target_sources(test_decimal PRIVATE ${PROJECT_SOURCE_DIR}/cli/decimal.c)
foreach(function malloc calloc realloc aligned_alloc posix_memalign strdup free)
  target_link_options(test_fits_batch PRIVATE -Wl,--wrap=${function})
endforeach()

add_subdirectory(fuzz)
