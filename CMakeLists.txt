cmake_minimum_required(VERSION 3.21)

file(STRINGS include/headrace/status.h version_lines REGEX "^#define HR_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(headrace VERSION ${version} LANGUAGES NONE) # Dependencies.cmake enables C

option(HEADRACE_PYTHON "Build the Python package" OFF)
option(HEADRACE_TESTS "Build the tests and the stand-in driver" OFF)
option(HEADRACE_BENCH "Build the benchmarks" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # for dependencies outside the system's folders

add_compile_definitions(_GNU_SOURCE)
# Fused multiply-add would change the last bits of restored pixels, and a sqrt that sets errno
# cannot be vectorised.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra
  "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wshadow;-Wconversion;-Wstrict-prototypes;-Wvla>")
if(HEADRACE_WERROR)
  add_compile_options(-Werror)
endif()
if(HEADRACE_SANITIZE)
  add_compile_options(-fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()

include(cmake/Kernels.cmake)
include(cmake/Dependencies.cmake)
include(GNUInstallDirs)
include(cmake/Libraries.cmake)

file(GLOB host_sources CONFIGURE_DEPENDS src/*/*.c)
file(GLOB hdf5_sources CONFIGURE_DEPENDS src/hdf5/*.c src/h5ad/*.c)
list(REMOVE_ITEM host_sources ${hdf5_sources})
# These lend functions to the second library, so exports.map decides what they export.
file(GLOB lenders src/core/*.c src/cuda/*.c src/context/*.c src/codecs/*.c src/loader/*.c
     src/ranksum/*.c)
set_source_files_properties(${lenders} PROPERTIES
  COMPILE_OPTIONS "-fvisibility=default;-fno-semantic-interposition")
file(GLOB HEADRACE_KERNEL_SOURCES CONFIGURE_DEPENDS src/*/*.cu)
headrace_embed_kernels(kernel_images ${HEADRACE_KERNEL_SOURCES})

# The whole library with its internal symbols in reach, for the tests and benchmarks.
add_library(headrace_internal STATIC ${host_sources} ${kernel_images})
target_include_directories(headrace_internal PUBLIC include src ${LIBDEFLATE_INCLUDE_DIR})
target_link_libraries(headrace_internal
  PUBLIC ${LIBDEFLATE_LIBRARY} ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS} m)

# The same for the second library. It comes first in a link, so that the bridge is left out.
add_library(headrace_hdf5_internal STATIC ${hdf5_sources})
target_include_directories(headrace_hdf5_internal SYSTEM PUBLIC ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(headrace_hdf5_internal PUBLIC headrace_internal ${HDF5_C_LIBRARIES})

if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()
# In a wheel, the command shares the package's copy of the libraries.
if(NOT SKBUILD)
  headrace_add_libraries(headrace ${PROJECT_BINARY_DIR}/lib)
  set_target_properties(headrace PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  add_library(headrace::headrace ALIAS headrace)
  include(cmake/Install.cmake)
endif()
add_subdirectory(cli)
if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HEADRACE_BENCH)
  add_subdirectory(bench)
endif()
