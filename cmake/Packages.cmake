# The Debian packages that `cpack` makes, one for each component of the installation. scripts/package runs it.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tenon project" CACHE STRING "The maintainer that the packages name")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

# The libraries that a binary needs are read off it.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

function(tenon_package component name section description)
  cmake_parse_arguments(PARSE_ARGV 4 "" "" "" "DEPENDS;RECOMMENDS;SUGGESTS")
  string(TOUPPER ${component} component)
  set(CPACK_DEBIAN_${component}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${component}_PACKAGE_SECTION ${section} PARENT_SCOPE)
  set(CPACK_DEBIAN_${component}_DESCRIPTION ${description} PARENT_SCOPE)
  foreach(field DEPENDS RECOMMENDS SUGGESTS)
    list(JOIN _${field} ", " packages)
    set(CPACK_DEBIAN_${component}_PACKAGE_${field} "${packages}" PARENT_SCOPE)
  endforeach()
endfunction()

set(library libtenon${PROJECT_VERSION_MAJOR})
set(mpi_library libtenon-mpi${PROJECT_VERSION_MAJOR})
set(same_version "(= ${PROJECT_VERSION})")
set(static_needs "libopenblas-openmp-dev | libopenblas-pthread-dev" liblapacke-dev zlib1g-dev libzip-dev libjansson-dev
                 libcsv-dev libdlpack-dev)
# Naming the OpenMP build makes apt prefer it, for the reason in Dependencies.cmake.
set(blas "libopenblas0-openmp | libopenblas0-pthread")
# MUMPS is loaded at run time, so it cannot be read off a binary.
execute_process(COMMAND dpkg-query --search ${TENON_MUMPS_FILE} OUTPUT_VARIABLE mumps ERROR_QUIET)
string(REGEX MATCH "^[^:]+" mumps "${mumps}")
if(TENON_ONNX)
  list(APPEND static_needs libprotobuf-c-dev)
endif()
if(TENON_OPENCL)
  list(APPEND static_needs ocl-icd-opencl-dev)
  set(driver opencl-icd)
endif()

tenon_package(runtime ${library} libs "The shared library, and its helper for compiling."
              DEPENDS ${blas} ${mumps} SUGGESTS ${driver})
tenon_package(command tenon science "The command, which evaluates expressions and solves sparse systems."
              DEPENDS ${blas} ${mumps} RECOMMENDS ${library} SUGGESTS ${driver} openmpi-bin)
tenon_package(development libtenon-dev libdevel "Headers, the static library, and files for pkg-config and CMake."
              DEPENDS "${library} ${same_version}" ${static_needs})
tenon_package(mpi ${mpi_library} libs "The shared library for several processes on MPI."
              DEPENDS "${library} ${same_version}" RECOMMENDS openmpi-bin)
tenon_package(mpi_development libtenon-mpi-dev libdevel "The header of tenon-mpi, and files for pkg-config and CMake."
              DEPENDS "${mpi_library} ${same_version}" "libtenon-dev ${same_version}" libopenmpi-dev)

include(CPack)
