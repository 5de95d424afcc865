# The command, the examples and the benchmarks. They see the public headers only.

tenon_glob(command_sources cli/*.c)
add_executable(tenon ${command_sources})
target_link_libraries(tenon PRIVATE tenon::static tenon::jansson m)

# Each C file directly in FOLDER is a program, built as FOLDER/NAME by the target PREFIXNAME. Those in folders below
# it are shared by all of them.
function(tenon_programs folder prefix)
  tenon_glob(programs ${folder}/*.c)
  set(shared ${programs})
  list(FILTER shared INCLUDE REGEX "^${folder}/.*/")
  list(FILTER programs EXCLUDE REGEX "^${folder}/.*/")
  set(libraries ${ARGN} m)
  if(shared)
    add_library(tenon_${folder}_shared STATIC ${shared})
    target_link_libraries(tenon_${folder}_shared PUBLIC ${libraries})
    set(libraries tenon_${folder}_shared)
  endif()
  foreach(program IN LISTS programs)
    get_filename_component(name ${program} NAME_WE)
    add_executable(${prefix}${name} ${program})
    target_link_libraries(${prefix}${name} PRIVATE ${libraries})
    set_target_properties(${prefix}${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
  endforeach()
endfunction()

if(TENON_BUILD_EXAMPLES)
  tenon_find(stb HEADER stb/stb_image.h LIBRARY stb PACKAGE "libstb-dev; or configure with -DTENON_BUILD_EXAMPLES=OFF")
  tenon_programs(examples "" tenon::static tenon::stb tenon::jansson $<TARGET_NAME_IF_EXISTS:tenon::opencl>)
  # The shared library, so that bench/compare can load another build of it in its place.
  tenon_programs(bench bench_ tenon::tenon tenon::jansson ${CMAKE_DL_LIBS})
endif()
