# A user's project. It takes Tenon from TENON_REPOSITORY if that is given, and else from an installation.
cmake_minimum_required(VERSION 3.21)
project(sample C)

if(TENON_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tenon GIT_REPOSITORY ${TENON_REPOSITORY} GIT_TAG ${TENON_COMMIT})
  FetchContent_MakeAvailable(tenon)
else()
  find_package(tenon 0.1 REQUIRED COMPONENTS static)
endif()

add_executable(sample_shared sample.c)
target_link_libraries(sample_shared tenon::tenon)
add_executable(sample_static sample.c)
target_link_libraries(sample_static tenon::static)
