# The libraries under libtenon, as the list TENON_DEPENDENCIES. The installed package uses this file too, for programs
# that link statically.

# Makes the target tenon::NAME of a library and its header. It searches by file, since not every distribution ships
# a .pc file or a working CMake package for these.
function(tenon_find name)
  cmake_parse_arguments(PARSE_ARGV 1 find "" "HEADER;PACKAGE" "LIBRARY;FOLDERS")
  if(TARGET tenon::${name})
    return()
  endif()
  find_path(TENON_${name}_INCLUDE ${find_HEADER} PATH_SUFFIXES ${find_FOLDERS})
  if(find_LIBRARY)
    find_library(TENON_${name}_LIBRARY NAMES ${find_LIBRARY} PATH_SUFFIXES ${find_FOLDERS})
  endif()
  if(NOT TENON_${name}_INCLUDE OR (find_LIBRARY AND NOT TENON_${name}_LIBRARY))
    message(FATAL_ERROR "Tenon needs ${name} (${find_HEADER}). On Debian and Ubuntu it is in ${find_PACKAGE}.")
  endif()
  add_library(tenon::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(tenon::${name} INTERFACE ${TENON_${name}_INCLUDE})
  target_link_libraries(tenon::${name} INTERFACE ${TENON_${name}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

# OpenBLAS's OpenMP build comes first, because it starts no threads, and can be held to one for each caller alone.
tenon_find(openblas HEADER openblas_config.h LIBRARY openblas PACKAGE libopenblas-openmp-dev
           FOLDERS openblas-openmp openblas-pthread openblas-serial openblas)
tenon_find(jansson HEADER jansson.h LIBRARY jansson PACKAGE libjansson-dev)
tenon_find(dlpack HEADER dlpack/dlpack.h PACKAGE libdlpack-dev)
set(TENON_DEPENDENCIES tenon::openblas tenon::jansson tenon::dlpack OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})

if(TENON_SOLVERS)
  tenon_find(lapacke HEADER lapacke.h LIBRARY lapacke openblas PACKAGE liblapacke-dev FOLDERS openblas)
  list(INSERT TENON_DEPENDENCIES 1 tenon::lapacke)
endif()

if(TENON_FORMATS)
  tenon_find(zlib HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev)
  tenon_find(libzip HEADER zip.h LIBRARY zip PACKAGE libzip-dev)
  tenon_find(libcsv HEADER csv.h LIBRARY csv PACKAGE libcsv-dev)
  list(APPEND TENON_DEPENDENCIES tenon::zlib tenon::libzip tenon::libcsv)
endif()

# On 64-bit Arm, glibc has vector forms of all the maths functions from 2.40 on. Before that SLEEF supplies them.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  include(CheckLibraryExists)
  check_library_exists(mvec _ZGVnN4v_tanhf "" TENON_HAVE_LIBMVEC)
  find_library(TENON_sleef_LIBRARY sleef)
  if(TENON_sleef_LIBRARY AND NOT TENON_HAVE_LIBMVEC)
    tenon_find(sleef HEADER sleef.h LIBRARY sleef PACKAGE libsleef-dev)
    set_property(TARGET tenon::sleef PROPERTY INTERFACE_COMPILE_DEFINITIONS TN__HAVE_SLEEF)
    list(PREPEND TENON_DEPENDENCIES tenon::sleef)
  elseif(NOT TENON_HAVE_LIBMVEC)
    message(NOTICE "Without SLEEF (libsleef-dev), exp, log and the like are not vectorised on host.")
  endif()
endif()

if(TENON_ONNX)
  tenon_find(protobuf_c HEADER protobuf-c/protobuf-c.h LIBRARY protobuf-c PACKAGE
             "libprotobuf-c-dev; or configure with -DTENON_ONNX=OFF")
  list(APPEND TENON_DEPENDENCIES tenon::protobuf_c)
endif()

if(TENON_OPENCL)
  tenon_find(opencl HEADER CL/cl.h LIBRARY OpenCL libOpenCL.so.1 PACKAGE
             "ocl-icd-opencl-dev; or configure with -DTENON_OPENCL=OFF")
  set_property(TARGET tenon::opencl PROPERTY INTERFACE_COMPILE_DEFINITIONS CL_TARGET_OPENCL_VERSION=120)
  list(APPEND TENON_DEPENDENCIES tenon::opencl)
endif()
