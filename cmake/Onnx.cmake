# The parser of ONNX files, which protoc-c writes from the system's onnx.proto. Without either, TENON_ONNX goes off.
if(TENON_ONNX)
  find_program(TENON_PROTOC_C protoc-c)
  find_file(TENON_ONNX_PROTO onnx/onnx.proto)
  find_path(TENON_protobuf_c_INCLUDE protobuf-c/protobuf-c.h)
  if(NOT TENON_PROTOC_C OR NOT TENON_ONNX_PROTO OR NOT TENON_protobuf_c_INCLUDE)
    message(NOTICE "Without protobuf-c-compiler, libprotobuf-c-dev and libonnx-dev, Tenon cannot run ONNX models.")
    set(TENON_ONNX OFF)
  endif()
endif()

# Adds a field to a message of the schema, unless it is new enough to have it.
function(tenon_add_field message field)
  if(NOT schema MATCHES "${field}")
    string(REPLACE "message ${message} {" "message ${message} {\n  ${field};" schema "${schema}")
    set(schema "${schema}" PARENT_SCOPE)
  endif()
endfunction()

# Writes onnx/onnx.pb-c.{c,h} in the build folder now, so that linters find the header before any build.
function(tenon_generate_onnx_parser variable)
  set(folder ${PROJECT_BINARY_DIR}/onnx)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${TENON_ONNX_PROTO})
  file(READ ${TENON_ONNX_PROTO} schema)
  # A package of Tenon's own keeps the static library's symbols apart from those of a program's own parser.
  string(REPLACE "package onnx;" "package tn_onnx;" schema "${schema}")
  tenon_add_field(FunctionProto "repeated AttributeProto attribute_proto = 11")
  tenon_add_field(FunctionProto "optional string overload = 13")
  tenon_add_field(NodeProto "optional string overload = 8")
  file(WRITE ${folder}/new/onnx.proto "${schema}")
  execute_process(COMMAND ${TENON_PROTOC_C} --c_out=. onnx.proto WORKING_DIRECTORY ${folder}/new
                  COMMAND_ERROR_IS_FATAL ANY)
  foreach(name onnx.pb-c.c onnx.pb-c.h)
    file(COPY_FILE ${folder}/new/${name} ${folder}/${name} ONLY_IF_DIFFERENT)
  endforeach()
  set_property(SOURCE ${folder}/onnx.pb-c.c PROPERTY COMPILE_OPTIONS -w)
  set(${variable} ${folder}/onnx.pb-c.c PARENT_SCOPE)
endfunction()
