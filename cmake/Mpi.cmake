# libtenon-mpi, and everything else in a folder called "dist".
find_package(MPI COMPONENTS C)
if(NOT MPI_C_FOUND)
  return()
endif()

# Programs of this build take the objects, beside the static libtenon.
file(GLOB sources CONFIGURE_DEPENDS src/dist/*.c)
add_library(tenon_mpi_objects OBJECT ${sources})
target_include_directories(tenon_mpi_objects PRIVATE include src)
target_link_libraries(tenon_mpi_objects PUBLIC MPI::MPI_C PRIVATE OpenMP::OpenMP_C)
set_target_properties(tenon_mpi_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(tenon_mpi SHARED $<TARGET_OBJECTS:tenon_mpi_objects>)
add_library(tenon::mpi ALIAS tenon_mpi)
target_link_libraries(tenon_mpi PUBLIC tenon::tenon MPI::MPI_C PRIVATE OpenMP::OpenMP_C m)
target_link_options(tenon_mpi PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(tenon_mpi PROPERTIES OUTPUT_NAME tenon-mpi EXPORT_NAME mpi VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)

tenon_install_library(tenon_mpi tenon-mpi mpi mpi_development)
install(FILES include/tenon/mpi.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tenon COMPONENT mpi_development)
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_compile_flags)
list(JOIN mpi_compile_flags " " mpi_compile_flags)
list(JOIN MPI_C_LIBRARIES " " mpi_link_flags)
tenon_install_pkg_config(tenon-mpi mpi_development)

target_sources(tenon PRIVATE cli/dist/solve.c)
target_compile_definitions(tenon PRIVATE CLI_HAS_MPI)
target_link_libraries(tenon PRIVATE tenon_mpi_objects)

if(TENON_BUILD_EXAMPLES)
  file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} examples/dist/*.c bench/dist/*.c)
  foreach(program IN LISTS programs)
    get_filename_component(name ${program} NAME_WE)
    string(REGEX MATCH "^[a-z]+" folder ${program})
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE tenon_mpi_objects tenon::static m)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  endforeach()
endif()

if(TARGET tenon_test_support)
  # Ranks may outnumber cores, and containers run as root. Open MPI leaks by design.
  list(APPEND test_environment TENON_MPIEXEC=${MPIEXEC_EXECUTABLE} OMPI_MCA_rmaps_base_oversubscribe=1
       PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
       OMPI_MCA_btl=self,vader OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
       ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0)
  add_executable(test_ranks tests/dist/test_ranks.c)
  target_link_libraries(test_ranks PRIVATE tenon_mpi_objects tenon_test_support)
  tenon_test(tests/dist/test_ranks.c ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:test_ranks>)
  tenon_test(tests/dist/host/test_mpi_programs.py ${TENON_PYTHON} ${PROJECT_SOURCE_DIR}/tests/dist/host/test_mpi_programs.py)
endif()
