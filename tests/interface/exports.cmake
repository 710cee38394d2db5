# LIBRARY must export exactly the functions that the headers in the folder HEADERS mark HR_API,
# apart from those that it lends to the second library under a private version.
file(GLOB headers ${HEADERS}/*.h)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nHR_API [^(]+" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ *\n](hr_[a-z0-9_]+)$" "\\1")
  list(APPEND declared ${declarations})
endforeach()

execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
                OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^ \n]+\n" exported "${table}")
list(FILTER exported EXCLUDE REGEX "^HEADRACE_|@HEADRACE_PRIVATE_")
list(TRANSFORM exported REPLACE "(@@HEADRACE_0)?\n" "")

set(undeclared ${exported})
list(REMOVE_ITEM undeclared ${declared})
set(missing ${declared})
list(REMOVE_ITEM missing ${exported})
if(undeclared OR missing OR NOT declared)
  message(FATAL_ERROR "Exported but not declared: ${undeclared}\nDeclared but not exported: ${missing}")
endif()
