# The program of scripts/fuzz. It has its own copy of the code that looks at an input, compiled to report its coverage
# to libFuzzer; the rest comes from the library as it is.
tenon_glob(fuzzed tests/fuzz/*.c src/io/*.c src/expr/*.c src/ops/*.c src/nn/*.c src/sparse/file.c src/base/shape.c
           src/backend/opencl/tuning.c src/onnx/*.c tests/support/onnx/*.c)
list(FILTER fuzzed EXCLUDE REGEX "/test_")
add_executable(fuzz EXCLUDE_FROM_ALL ${fuzzed})
target_include_directories(fuzz PRIVATE tests)
target_compile_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE tenon::static tenon_internals)
