# Sourced by release-check: its parts `wheels` and `windows`. The wheels are built in the checkout, whose builds are kept.

wheel_python=3.12
engine_tests=(tests/{array,operations,schedule,loops,differential})
test_packages=(numpy llvmlite pytest pytest-xdist hypothesis cffi cloudpickle coverage ipython matplotlib numba pandas scipy)

# Builds one, and prints its path. The second argument is OMNUM_TEST_HOOKS.
wheel_for() { (cd "$root" && unset CMAKE_ARGS CMAKE_CXX_COMPILER_LAUNCHER SKBUILD_BUILD_DIR && realpath "$(OMNUM_TEST_HOOKS=$2 tools/wheels "$1" $wheel_python | tail -1)"); }

readme_example() { sed -n '/^# script.py/,/^```/p' "$root/README.md" | grep -v '^```'; }

wheels() {
  install_tools uv
  local wheel python=$targets/linux/python$wheel_python/bin/python site
  wheel=$(wheel_for linux OFF)
  auditwheel show "$wheel" | tr '\n' ' ' | grep -o 'consistent with the following platform tag: *"manylinux_2_[12][0-9]_x86_64"'
  PYTHON=$python new_environment by-pip pyinstaller
  PATH=$work/by-pip/bin pip install -q "$wheel" # No compiler is on that path.
  uv venv -q --python "$python" wheel-by-uv && uv pip install -q --python wheel-by-uv/bin/python "$wheel"
  by-pip/bin/pyinstaller --log-level ERROR --distpath frozen omnum/tests/installed/whole_engine.py
  readme_example >script.py
  by-pip/bin/omnum run --check script.py
  by-pip/bin/python omnum/tests/installed/whole_engine.py
  wheel-by-uv/bin/python omnum/tests/installed/whole_engine.py
  OMNUM_CACHE_DIR=$work/frozen/cache frozen/whole_engine/whole_engine
  site=$(by-pip/bin/python -c 'import omnum; print(omnum.__path__[0])')
  cmake -S omnum/examples/levels -B from-wheel "-DCMAKE_PREFIX_PATH=$site" >/dev/null && cmake --build from-wheel >/dev/null
  [ "$(from-wheel/from_c cpu)" = "8 12 18 26" ]

  wheel=$(wheel_for aarch64 ON)
  install_emulated_python aarch64 "$work/arm-python" $wheel_python
  install_for_target aarch64 "$work/arm-python" $wheel_python "${test_packages[@]}" "$wheel"
  arm-python/run-python omnum/tests/installed/whole_engine.py
  # Neither JAX nor OpenCL is installed there. A `long double` is so slow that those residuals would take an hour.
  (cd omnum && OMNUM_TEST_BUILD=$targets/aarch64/build ../arm-python/run-python -m pytest -q -n "$(nproc)" "${engine_tests[@]}" \
    -k 'not (other_tools_see or opencl or large_matrices_on_a_device)')
}

windows() {
  local wheel prefix=$work/windows-python build=$targets/windows/build python=$targets/windows/python$wheel_python
  wheel=$(wheel_for windows ON)
  install_emulated_python windows "$prefix" $wheel_python
  install_for_target windows "$prefix" $wheel_python "${test_packages[@]}" colorama tzdata cython pybind11 nanobind numexpr \
    opencv-python-headless pillow h5py scikit-learn scikit-image xarray sympy networkx pyyaml "nvidia-cuda-nvrtc==13.2.*"
  "$targets/windows/bin/cc" -O3 -w -shared -DMS_WIN64 -I"$python/include" -I"$python/Lib/site-packages/numpy/_core/include" \
    omnum/tests/interop/extensions/in_c.c "$python/libs/python${wheel_python/./}.lib" -o "$build/in_c.pyd"
  mkdir -p "$build/driver"
  "$targets/windows/bin/c++" -std=c++20 -O3 -shared -Iomnum/src omnum/tests/fake_drivers/windows/nvcuda.cpp -o "$build/driver/nvcuda.dll"

  # Only a cache within the profile is trusted. Wine's server stays up, since to start it takes seconds.
  local folder="$targets/windows/wine/drive_c/users/$(id -un)/omnum тесты"
  WINEPREFIX=$targets/windows/wine /usr/lib/wine/wineserver -p30 || true
  rm -rf "$folder" && cp -r omnum "$folder"
  (
    cd "$folder" && exec </dev/null
    "$prefix/run-python" -m pip install -q --no-index --no-deps --no-warn-script-location "Z:$wheel"
    readme_example >script.py
    "$prefix/run-python" -c "import subprocess, sys; subprocess.run([sys.prefix + '/Scripts/omnum', 'run', '--check', 'script.py'], check=True)"
    "$prefix/run-python" tests/installed/whole_engine.py
    "$prefix/run-python" -m omnum selftest cpu | tail -3
    "$prefix/run-python" -m omnum selftest opencl:0 | tail -3
    # Wine 8 can't load what is written in Rust, as polars, orjson and a part of Jupyter are, and JAX crashes
    # there by itself. The others are not installed.
    OMNUM_TEST_BUILD=Z:$build "$prefix/run-python" -m pytest -q -n "$(nproc)" "${engine_tests[@]}" \
      tests/{faults,interop,ecosystem,adapters,scipy_routines/test_routines.py,cuda_like/test_windows.py,test_command.py} \
      --ignore tests/ecosystem/test_notebook.py --ignore tests/adapters/test_dask.py \
      -k 'not (other_tools_see or jax or polars or orjson or duckdb or pyarrow or netCDF4)'
  )
  (cd "$root" && OMNUM_TEST_WINDOWS_PYTHON=$prefix/run-python pytest -q -n auto -m windows_nvrtc tests/cuda_like/test_compilers.py)
}
