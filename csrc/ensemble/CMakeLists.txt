rfold_add_module(_ensemble SOURCES ../bindings/ensemble.cpp fold.cpp KERNELS kernels.cpp)
