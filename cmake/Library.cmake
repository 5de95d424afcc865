# libtenon.so and libtenon.a, from one set of objects.

# The files that need each optional part. A folder no_PART stands in for them.
set(files_of_OPENCL "(/|/test_)opencl")
set(files_of_ONNX "^src/onnx/([^/]*$|operators/)|^(tests|bench)/(.*/)?onnx(/|\\.c)")
set(files_of_SOLVERS "^src/solve/|^src/expr/topics/linalg")
set(files_of_FORMATS "^src/io/(compression|npz|table_)")

# Lists the files that match PATTERNS at any depth, and that the options leave in. A folder "dist" belongs to tenon-mpi.
function(tenon_glob variable)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(FILTER files EXCLUDE REGEX "/dist/")
  foreach(part OPENCL ONNX SOLVERS FORMATS)
    string(TOLOWER "/no_${part}" left_out)
    if(NOT TENON_${part})
      set(left_out ${files_of_${part}})
    endif()
    list(FILTER files EXCLUDE REGEX "${left_out}")
  endforeach()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

tenon_glob(sources src/*.c)
set(opencl_sources ${sources})
list(FILTER opencl_sources INCLUDE REGEX /opencl/)
set_property(SOURCE ${opencl_sources} APPEND PROPERTY COMPILE_DEFINITIONS TN__GUARD_OPENCL) # see driver_guard.h
tenon_glob(kernels src/*.cl)
list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/)

# The verdict of a device's self-check holds until one of these files changes. Their digests are embedded like a kernel.
tenon_glob(checked src/backend/opencl/*.c src/backend/opencl/*.h src/backend/opencl/*.cl src/base/function_table.h
           src/open/*.c)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/digests.txt DEPENDS ${checked} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -E sha256sum ${checked} > ${PROJECT_BINARY_DIR}/digests.txt VERBATIM)
list(APPEND kernels ${PROJECT_BINARY_DIR}/digests.txt)

foreach(kernel IN LISTS kernels)
  get_filename_component(name ${kernel} NAME_WE)
  set(embedded ${PROJECT_BINARY_DIR}/embedded/${name}.c)
  add_custom_command(OUTPUT ${embedded} DEPENDS ${kernel} cmake/Embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${kernel} -DOUTPUT=${embedded} -DSYMBOL=tn__source_${name}
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  list(APPEND sources ${embedded})
endforeach()

# What code needs that sees inside the library: the library itself, and its tests.
add_library(tenon_internals INTERFACE)
target_include_directories(tenon_internals INTERFACE include src)
target_compile_definitions(tenon_internals INTERFACE TN__HAVE_OPENCL=$<BOOL:${TENON_OPENCL}>)
target_link_libraries(tenon_internals INTERFACE ${TENON_DEPENDENCIES})

# Sequential MUMPS has stand-ins for MPI_Init and its like, which would displace a program's MPI. So it is not linked,
# but loaded at its first use, under the SONAME that fits its header.
if(TENON_SOLVERS)
  tenon_find(mumps HEADER dmumps_c.h LIBRARY dmumps_seq PACKAGE libmumps-seq-dev FOLDERS MUMPS)
  file(REAL_PATH ${TENON_mumps_LIBRARY} TENON_MUMPS_FILE)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${TENON_MUMPS_FILE} OUTPUT_VARIABLE mumps_headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE ".*SONAME +([^\n]+).*" "\\1" mumps_name "${mumps_headers}")
  string(REPLACE dmumps zmumps complex_mumps_name ${mumps_name})
  set_source_files_properties(src/solve/direct.c PROPERTIES INCLUDE_DIRECTORIES ${TENON_mumps_INCLUDE})
  set_property(SOURCE src/solve/direct.c PROPERTY COMPILE_DEFINITIONS TN__MUMPS_LIBRARY="${mumps_name}"
                                                  TN__COMPLEX_MUMPS_LIBRARY="${complex_mumps_name}")
else()
  target_compile_definitions(tenon_internals INTERFACE TN__WITHOUT_SOLVERS)
endif()

if(TENON_ONNX)
  tenon_generate_onnx_parser(parser)
  list(APPEND sources ${parser})
  target_include_directories(tenon_internals SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/onnx)
else()
  list(APPEND sources src/onnx/defaults.c)
endif()

# These pass small structs around between a tile's loops. A vector load of members that were just stored one by one
# would wait until all of the loop's own stores have reached the cache.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/backend/host/chain.c src/backend/host/evaluate.c src/backend/host/operands.c
                              src/backend/host/tile.c PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
endif()

# Whatever a function's own target is, Clang passes a vector in memory unless the file's has registers for it. It also
# turns the selects of a binary search into branches.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_C_COMPILER_ID MATCHES "Clang")
  set_source_files_properties(src/backend/host/loops_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(src/backend/host/loops_avx512.c PROPERTIES COMPILE_OPTIONS -mavx512f)
  set_source_files_properties(src/backend/host/search.c PROPERTIES COMPILE_OPTIONS
                              "-mllvm;-x86-cmov-converter=false")
endif()

add_library(tenon_objects OBJECT ${sources})
target_link_libraries(tenon_objects PRIVATE tenon_internals)
set_target_properties(tenon_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(tenon_objects PRIVATE -fno-semantic-interposition)

add_library(tenon_shared SHARED $<TARGET_OBJECTS:tenon_objects>)
add_library(tenon_static STATIC $<TARGET_OBJECTS:tenon_objects>)
foreach(library tenon_shared tenon_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE ${TENON_DEPENDENCIES})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tenon)
endforeach()
set_target_properties(tenon_static PROPERTIES EXPORT_NAME static)
set_target_properties(tenon_shared PROPERTIES EXPORT_NAME tenon VERSION ${PROJECT_VERSION}
                                              SOVERSION ${PROJECT_VERSION_MAJOR})
# Threads keep a destructor of the library's, so it must stay mapped after a dlclose.
target_link_options(tenon_shared PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                                         LINKER:-z,nodelete)
add_library(tenon::tenon ALIAS tenon_shared)
add_library(tenon::static ALIAS tenon_static)

# The library looks for its helper under this path, near its own file.
set(TENON_HELPERS libexec/tenon)
if(TENON_OPENCL)
  add_executable(tenon_compiler libexec/compiler.c)
  target_link_libraries(tenon_compiler PRIVATE tenon_static tenon_internals)
  target_link_options(tenon_compiler PRIVATE LINKER:--as-needed)
  set_target_properties(tenon_compiler PROPERTIES OUTPUT_NAME compiler RUNTIME_OUTPUT_DIRECTORY ${TENON_HELPERS})
endif()
