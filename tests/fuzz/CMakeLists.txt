# Each fuzz_NAME.c is a libFuzzer program where HEADRACE_SANITIZE has clang's fuzzer-no-link. In any
# other build with ASan it is a test, which replay.c drives from the same seeds.
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL fuzz.c deflate_case.c)
target_link_libraries(fuzz_support PUBLIC test_support)
if(HEADRACE_SANITIZE MATCHES "fuzzer")
  target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
  # No reader calls these, and they would take most of the time of compiling.
  file(GLOB unused ${PROJECT_SOURCE_DIR}/src/ops/*.c ${PROJECT_SOURCE_DIR}/src/ranksum/*.c)
  list(FILTER unused INCLUDE REGEX "/(ranksum/|copy_plane|cumsum|loops|quantile|sort|stats)[^/]*$")
  set_source_files_properties(${unused} DIRECTORY ${PROJECT_SOURCE_DIR}
                              PROPERTIES HEADER_FILE_ONLY ON)
else()
  target_sources(fuzz_support PRIVATE replay.c)
endif()

set(replays OFF)
if(HEADRACE_SANITIZE MATCHES "address" AND NOT HEADRACE_SANITIZE MATCHES "fuzzer")
  set(replays ON)
  find_package(Python REQUIRED)
  add_test(NAME fuzz_seeds COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py seeds)
  set_tests_properties(fuzz_seeds PROPERTIES FIXTURES_SETUP seeds)
endif()

add_custom_target(fuzzers)
function(add_fuzzer name mutations)
  add_executable(fuzz_${name} fuzz_${name}.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  add_dependencies(fuzzers fuzz_${name})
  if(replays)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} seeds/${name} ${mutations})
    set_tests_properties(fuzz_${name} PROPERTIES
      LABELS standin FIXTURES_REQUIRED seeds ENVIRONMENT "${standin_environment}")
  else()
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Each takes a second or so.
add_fuzzer(hcompress 3000)
add_fuzzer(plio 3000)
add_fuzzer(rice 1000)
add_fuzzer(lzf 1000)
add_fuzzer(inflate 100)
add_fuzzer(parts 1000)
add_fuzzer(fits 1000 fits_text.c)
if(HEADRACE_HAVE_CUDA)
  add_fuzzer(split 20)
  add_dependencies(fuzzers standin)
endif()
