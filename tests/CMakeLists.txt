# Unit tests are cmocka programs. Scenarios, which run real programs, are pytest files.

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS unit/*.c)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(unit_${name} ${source})
  target_link_libraries(unit_${name} PRIVATE analyzer ${CMOCKA_LIBRARY})
  add_test(NAME unit_${name} COMMAND unit_${name})
  set_tests_properties(unit_${name} PROPERTIES LABELS unit)
endforeach()

# A folder of scenarios may build programs of its own.
file(GLOB FOLDER_LISTS CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${FOLDER_LISTS})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

add_test(NAME scenarios COMMAND ${TEST_PYTHON} -m pytest --numprocesses=auto --dist=loadfile
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(scenarios PROPERTIES ENVIRONMENT GPUTRACE_BUILD=${PROJECT_BINARY_DIR}
                     LABELS scenarios)
