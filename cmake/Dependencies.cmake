# Finds the compiler and the system's libraries. All that are missing are named in one message, with
# the command that installs them.

set(missing "")

# Notes `what` unless it was `found`, with the packages that hold it.
macro(headrace_need found what debian fedora)
  if(NOT ${found})
    list(APPEND missing "${what}")
    string(APPEND missing_on_debian " ${debian}")
    string(APPEND missing_on_fedora " ${fedora}")
  endif()
endmacro()

include(CheckLanguage)
check_language(C)
# The searches need a compiler. Without one the message names everything, which does no harm.
if(CMAKE_C_COMPILER)
  enable_language(C)
  find_package(Threads REQUIRED)
  find_package(ZLIB QUIET)
  find_package(PNG 1.6 QUIET)
  find_package(HDF5 1.10.5 QUIET COMPONENTS C)
  find_path(LIBDEFLATE_INCLUDE_DIR libdeflate.h)
  find_library(LIBDEFLATE_LIBRARY deflate)
  if(LIBDEFLATE_INCLUDE_DIR AND LIBDEFLATE_LIBRARY)
    set(LIBDEFLATE_FOUND ON)
  endif()
  if(HEADRACE_PYTHON)
    find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  endif()
else()
  unset(CMAKE_C_COMPILER CACHE) # so that the next run looks again
endif()

headrace_need(CMAKE_C_COMPILER "a C compiler" "gcc libc6-dev" gcc)
headrace_need(ZLIB_FOUND zlib zlib1g-dev zlib-devel)
headrace_need(LIBDEFLATE_FOUND libdeflate libdeflate-dev libdeflate-devel)
headrace_need(PNG_FOUND libpng libpng-dev libpng-devel)
headrace_need(HDF5_FOUND "libhdf5 (1.10.5 or later)" libhdf5-dev hdf5-devel)
if(HEADRACE_PYTHON)
  set(python python3)
  if(Python_Interpreter_FOUND) # which need not be the system's default
    set(python python3.${Python_VERSION_MINOR})
  endif()
  headrace_need(Python_FOUND "Python's headers (3.11 or later)" ${python}-dev ${python}-devel)
endif()
if(HEADRACE_HAVE_CUDA)
  find_program(HEADRACE_HOST_CXX NAMES g++ c++)
  headrace_need(HEADRACE_HOST_CXX "a C++ compiler for nvcc" g++ gcc-c++)
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Headrace needs ${missing}. On Debian or Ubuntu:\n"
                      "  sudo apt-get install${missing_on_debian}\n"
                      "On Fedora, or on RHEL with EPEL:\n"
                      "  sudo dnf install${missing_on_fedora}\n")
endif()

message(STATUS "Headrace: HDF5 ${HDF5_VERSION}")
list(FILTER HDF5_C_LIBRARIES INCLUDE REGEX "hdf5[^/]*$") # not what it needs itself
