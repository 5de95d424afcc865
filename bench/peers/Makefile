# The peers that are written in C++, as shared libraries in $(OUT). bench/compare runs this, and goes on without those
# that cannot be built.
OUT ?= ../../build/peers
NVCC = nvcc -O2 -arch=native -shared -Xcompiler -fPIC

all: $(OUT)/cublas.so $(OUT)/cusparse.so $(OUT)/viennacl.so

$(OUT)/%.so: %.cu peer.h cuda_peer.h | $(OUT)
	$(NVCC) -o $@ $< -lcusparse -lcublas

$(OUT)/viennacl.so: viennacl.cpp peer.h | $(OUT)
	$(CXX) -O2 -shared -fPIC -o $@ $< -lOpenCL

$(OUT):
	mkdir -p $@
