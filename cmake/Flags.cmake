# How all of the project's C is compiled.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)

add_compile_options(-Wall -Wextra -Wconversion -Wshadow)
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()

# Contraction into fma would let fusion change results. Nothing reads errno after a maths call, and setting it keeps
# loops from being vectorised.
add_compile_options(-ffp-contract=off -fno-math-errno)

if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()
