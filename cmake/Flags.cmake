# How all of the project's C is compiled.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)

add_compile_options(-Wall -Wextra -Wconversion -Wshadow)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # A loop marked `omp simd` may stay scalar, as all do under a sanitizer.
  add_compile_options(-Wno-pass-failed)
endif()
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()

# Contraction into fma would let fusion change results. Nothing reads errno or the exception flags after a maths
# call, and keeping them right stops loops from being vectorised.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_SYSTEM_NAME STREQUAL "Linux"
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fveclib=libmvec)
endif()

if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()
