rfold_add_module(_unet SOURCES ../bindings/unet.cpp norm_relu.cpp KERNELS passes.cpp)
