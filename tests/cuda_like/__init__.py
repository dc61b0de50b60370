"""The CUDA and HIP back ends: on stand-in drivers, and through the real compilers."""
