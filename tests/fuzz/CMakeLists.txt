# One libFuzzer program for each parser. test_fuzz.py makes the build, which needs clang.
if(NOT GPUTRACE_FUZZ)
  return()
endif()

add_custom_target(fuzzers)
function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.c scratch.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE analyzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_fuzzer(elf)
add_fuzzer(gpu_code)
add_fuzzer(loader_cache)
target_link_options(fuzz_loader_cache PRIVATE LINKER:--wrap=disk_map)
add_fuzzer(packages)
add_fuzzer(python_lines ${PROJECT_SOURCE_DIR}/preload/stack/python/lines.c)

set(main ${PROJECT_SOURCE_DIR}/analyzer/cli/main.c)
set_source_files_properties(${main} PROPERTIES COMPILE_DEFINITIONS main=gputrace_main)
add_fuzzer(trace ${main})
target_link_options(fuzz_trace PRIVATE LINKER:--wrap=exit,--wrap=machine_here)
