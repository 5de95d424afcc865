# What `cmake --install` lays down.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)

# Installs a library, and exports it in the file EXPORT.cmake of the CMake package.
function(tenon_install_library target export runtime development)
  install(TARGETS ${target} EXPORT ${export}
          LIBRARY COMPONENT ${runtime} NAMELINK_COMPONENT ${development} ARCHIVE COMPONENT ${development})
  install(EXPORT ${export} NAMESPACE tenon:: DESTINATION ${package_folder} COMPONENT ${development})
endfunction()

# Installs NAME.pc. Its paths start from its own place, so the prefix may be chosen at installation, or moved.
function(tenon_install_pkg_config name component)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH includedir ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component})
endfunction()

tenon_install_library(tenon_shared tenon-shared runtime development)
tenon_install_library(tenon_static tenon-static runtime development)
if(TENON_OPENCL)
  install(TARGETS tenon_compiler DESTINATION ${TENON_HELPERS} COMPONENT runtime)
endif()

tenon_glob(headers include/tenon/*.h)
list(FILTER headers EXCLUDE REGEX "/mpi\\.h$")
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tenon COMPONENT development)

# The static library's dependencies, as flags for pkg-config.
set(static_libraries "")
foreach(dependency IN LISTS TENON_DEPENDENCIES)
  string(REPLACE "tenon::" "" name ${dependency})
  if(TENON_${name}_LIBRARY)
    string(APPEND static_libraries "${TENON_${name}_LIBRARY} ")
  endif()
endforeach()
tenon_install_pkg_config(tenon development)

configure_file(cmake/tenonConfig.cmake.in tenonConfig.cmake @ONLY)
write_basic_package_version_file(tenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenonConfig.cmake ${PROJECT_BINARY_DIR}/tenonConfigVersion.cmake
              cmake/Dependencies.cmake
        DESTINATION ${package_folder} COMPONENT development)
