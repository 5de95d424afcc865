# Every tests/**/test_NAME.{c,py,sh} is a test, run once on each back end as NAME.host and NAME.opencl. One under a
# folder called "host" or "opencl" runs only there, and one under "package" runs once. Exit status 77 means skipped.

set(default_device opencl)
if(DEFINED ENV{TENON_TEST_DEVICE})
  set(default_device $ENV{TENON_TEST_DEVICE})
endif()
set(TENON_TEST_DEVICE ${default_device} CACHE STRING "The OpenCL device of the tests, such as opencl or gpu")

get_filename_component(default_data ${PROJECT_SOURCE_DIR}/../shared/data ABSOLUTE)
if(DEFINED ENV{TENON_TEST_DATA})
  set(default_data $ENV{TENON_TEST_DATA})
endif()
set(TENON_TEST_DATA ${default_data} CACHE PATH "The folder of public test data")

set(TENON_TEST_CACHE ${PROJECT_BINARY_DIR}/test-cache CACHE PATH "The tests' XDG_CACHE_HOME")

find_program(TENON_PYTHON NAMES python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin DOC "A Python with NumPy and SciPy")
tenon_find(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE "libcmocka-dev; or configure with -DBUILD_TESTING=OFF")

# intercept_tls_get_addr: the LeakSanitizer of Clang 14 misreads a driver's thread-local block that happens to start 16
# bytes into a page, and crashes at exit. Leaks are found without it.
set(test_environment
    TENON_TEST_DATA=${TENON_TEST_DATA}
    TENON_SOURCE=${PROJECT_SOURCE_DIR}
    TENON_BUILD=${PROJECT_BINARY_DIR}
    TENON_COMMAND=${PROJECT_BINARY_DIR}/tenon
    TENON_LIBRARY=${PROJECT_BINARY_DIR}/libtenon.so
    "TENON_TEST_DEVICES=host $<$<BOOL:${TENON_OPENCL}>:${TENON_TEST_DEVICE}>"
    XDG_CACHE_HOME=${TENON_TEST_CACHE}
    LOCPATH=${PROJECT_BINARY_DIR}/locales
    ASAN_OPTIONS=allocator_may_return_null=1
    LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/leaks.supp:print_suppressions=0:intercept_tls_get_addr=0
    UBSAN_OPTIONS=print_stacktrace=1
    TENON_POISON=1
    OMP_WAIT_POLICY=passive
    PYTHONDONTWRITEBYTECODE=1)
if(TARGET tenon_mpi)
  # Ranks may outnumber cores, containers run as root, and tests keep off the network.
  list(APPEND test_environment TENON_MPIEXEC=${MPIEXEC_EXECUTABLE} OMPI_MCA_rmaps_base_oversubscribe=1
       PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
       OMPI_MCA_btl=self,vader OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
endif()

# A locale with a decimal comma, "de_DE". Tests that need it skip where it cannot be made.
if(NOT EXISTS ${PROJECT_BINARY_DIR}/locales/de_DE/LC_NUMERIC)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/locales)
  execute_process(COMMAND localedef -i de_DE -f ISO-8859-1 ${PROJECT_BINARY_DIR}/locales/de_DE ERROR_QUIET)
endif()

# Registers COMMAND as the tests of the file SOURCE.
function(tenon_test source)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  get_filename_component(language ${source} LAST_EXT)
  string(SUBSTRING ${language} 1 -1 language)
  if(NOT language STREQUAL "c")
    set(name ${name}.${language})
  endif()
  set(device_of_host host)
  set(device_of_opencl ${TENON_TEST_DEVICE})
  set(back_ends host opencl)
  if(source MATCHES "/(host|package)/" OR NOT TENON_OPENCL)
    set(back_ends host)
  elseif(source MATCHES "/opencl/")
    set(back_ends opencl)
  endif()
  foreach(back_end IN LISTS back_ends)
    add_test(NAME ${name}.${back_end} COMMAND ${ARGN})
    set_tests_properties(${name}.${back_end} PROPERTIES LABELS "${back_end};${language}" SKIP_RETURN_CODE 77
                         ENVIRONMENT "TENON_DEVICE=${device_of_${back_end}};${test_environment}")
  endforeach()
endfunction()

tenon_glob(support_sources tests/support/*.c)
add_library(tenon_test_support STATIC ${support_sources})
target_include_directories(tenon_test_support PUBLIC tests)
target_link_libraries(tenon_test_support PUBLIC tenon::static tenon_internals tenon::cmocka)
# Tests are long and run once, so optimising them costs more than it saves.
target_compile_options(tenon_test_support PUBLIC -O1)

# A C file beside the tests of a folder that is no test itself is linked into each of them.
tenon_glob(test_sources tests/*.c)
list(FILTER test_sources EXCLUDE REGEX "^tests/(support|package)/|/pretended_driver/")
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  string(MAKE_C_IDENTIFIER ${folder} helpers)
  if(NOT name MATCHES "^test_")
    if(NOT TARGET ${helpers})
      add_library(${helpers} STATIC)
      target_link_libraries(${helpers} PUBLIC tenon_test_support)
    endif()
    target_sources(${helpers} PRIVATE ${source})
  else()
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:${helpers}> tenon_test_support)
    tenon_test(${source} ${name})
  endif()
endforeach()

# What tests put in front of the OpenCL loader, through LD_PRELOAD.
if(TENON_OPENCL)
  add_library(pretended_driver MODULE tests/opencl/pretended_driver/pretended_driver.c)
  target_link_libraries(pretended_driver PRIVATE tenon_internals ${CMAKE_DL_LIBS})
  add_dependencies(test_builds tenon_compiler)
endif()

tenon_glob(scripts tests/test_*.py tests/test_*.sh)
if(TARGET tenon_mpi)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/dist/test_*.c)
  if(NOT TENON_OPENCL)
    list(FILTER test_sources EXCLUDE REGEX /opencl/)
  endif()
  foreach(source IN LISTS test_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE tenon_mpi_objects tenon_test_support)
    # Open MPI does not free all that it allocates.
    tenon_test(${source} ${CMAKE_COMMAND} -E env ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0
               ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:${name}>)
  endforeach()
  # A user's project builds this; it is here only so that clang-tidy knows its flags.
  add_library(package_ranks OBJECT EXCLUDE_FROM_ALL tests/package/ranks.c)
  target_link_libraries(package_ranks PRIVATE tenon::mpi)
  list(APPEND scripts tests/dist/host/test_mpi_programs.py)
endif()
foreach(script IN LISTS scripts)
  if(script MATCHES "\\.py$")
    tenon_test(${script} ${TENON_PYTHON} ${PROJECT_SOURCE_DIR}/tests/support/run_script.py
               ${PROJECT_SOURCE_DIR}/${script})
  else()
    tenon_test(${script} bash ${PROJECT_SOURCE_DIR}/${script})
  endif()
endforeach()

if(TENON_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
  include(cmake/Fuzz.cmake)
endif()
