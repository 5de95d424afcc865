# libtenon-mpi, and the programs in folders called "dist".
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
