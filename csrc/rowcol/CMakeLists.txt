rfold_add_module(_rowcol SOURCES ../bindings/rowcol.cpp KERNELS cpu.cpp)
