# Sourced after toolchains.sh: the compilers, the Pythons and the SLEEF of each platform that gets a wheel.
# They are kept in build/targets, and need no container.

targets=$PWD/build/targets
declare -A conda_platform=([linux]=linux-64 [aarch64]=linux-aarch64 [windows]=win-64)
declare -A wheel_platform=([linux]=manylinux_2_28_x86_64 [aarch64]=manylinux_2_28_aarch64 [windows]=win_amd64)
export PATH="$targets/tools/bin:$PATH" ZIG_GLOBAL_CACHE_DIR=$targets/zig-cache ZIG_LOCAL_CACHE_DIR=$targets/zig-cache
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

install_tools() {
  [ -x "$targets/tools/bin/pip" ] || "${PYTHON:-python3}" -m venv "$targets/tools"
  "$targets/tools/bin/pip" install -q "$@"
}

# Writes the target's toolchain.cmake. Each target is built as a cross build, so that nothing of this machine gets in.
install_compiler() {
  local folder=$targets/$1 tool
  [ ! -f "$folder/toolchain.cmake" ] || return 0
  mkdir -p "$folder/bin"
  if [ "$1" = windows ]; then
    # Zig is Clang with libc++ and MinGW's headers, on the C runtime that Python itself uses.
    install_tools ziglang==0.17.1
    local zig
    zig=$(compgen -G "$targets/tools/lib/python3*/site-packages/ziglang/zig")
    for tool in "cc -target x86_64-windows-gnu -g0" "c++ -target x86_64-windows-gnu -g0" ar ranlib dlltool; do
      printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$zig" "$tool" >"$folder/bin/${tool%% *}"
    done
    chmod +x "$folder"/bin/*
    # Trials are not linked, since Zig would build its C library anew for each instruction set that one names.
    printf 'set(CMAKE_%s)\n' "SYSTEM_NAME Windows" "SYSTEM_PROCESSOR AMD64" "C_COMPILER \"$folder/bin/cc\"" \
      "CXX_COMPILER \"$folder/bin/c++\"" "AR \"$folder/bin/ar\"" "RANLIB \"$folder/bin/ranlib\"" \
      "DLLTOOL \"$folder/bin/dlltool\"" 'STRIP ""' "LINK_DEPENDS_USE_LINKER OFF" \
      "TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY" >"$folder/toolchain.cmake"
  else
    install_from_conda_forge "$folder/gcc" "gxx_${conda_platform[$1]}=14" "sysroot_${conda_platform[$1]}=2.28"
    local processor=${wheel_platform[$1]#manylinux_2_28_} own="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL"
    tool=$folder/gcc/bin/$processor-conda-linux-gnu
    printf 'set(CMAKE_%s)\n' "SYSTEM_NAME Linux" "SYSTEM_PROCESSOR $processor" "C_COMPILER \"$tool-gcc\"" \
      "CXX_COMPILER \"$tool-g++\"" {EXE,SHARED,MODULE}"_LINKER_FLAGS_INIT \"$own\"" >"$folder/toolchain.cmake"
  fi
}

# A static SLEEF in the target's folder, from Debian's copy of the source. Its build runs small programs of its own.
install_sleef() {
  local source=$targets/sleef/source folder=$targets/$1
  local options=(-G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_INSTALL_LIBDIR=lib
                 -DBUILD_SHARED_LIBS=OFF -DSLEEF_BUILD_{TESTS,GNUABI_LIBS}=OFF
                 -DSLEEF_DISABLE_{OPENMP,SSL,MPFR,FFTW,SVE,SSE4,FMA4,FLOAT128,LONG_DOUBLE}=ON)
  [ ! -f "$folder/sleef/lib/libsleef.a" ] || return 0
  if [ ! -x "$targets/sleef/host/bin/mkdisp" ]; then
    install_packages gcc
    unpack_source_from_debian "$source" sleef
    cmake -S "$source" -B "$targets/sleef/host" "${options[@]}" &>"$targets/sleef/log"
    cmake --build "$targets/sleef/host" --target addSuffix mkrename mkalias mkdisp >/dev/null
  fi
  echo "Building SLEEF for $1"
  cmake -S "$source" -B "$folder/sleef-build" --toolchain "$folder/toolchain.cmake" "${options[@]}" \
    "-DNATIVE_BUILD_DIR=$targets/sleef/host" "-DCMAKE_INSTALL_PREFIX=$folder/sleef" &>"$targets/sleef/log"
  cmake --build "$folder/sleef-build" --target install >/dev/null
  cp "$source/LICENSE.txt" "$folder/sleef"
}

# The target, a Python's prefix, its version, and pip's arguments. That Python need not run here.
install_for_target() {
  local platforms=(--platform "${wheel_platform[$1]}") site=$2/lib/python$3/site-packages older
  if [ "$1" = windows ]; then site=$2/Lib/site-packages; fi
  for older in manylinux2014 manylinux_2_{17,24,26,27}; do platforms+=(--platform "${wheel_platform[$1]/manylinux_2_28/$older}"); done
  pip install -q --upgrade --no-compile --no-warn-conflicts --ignore-requires-python --only-binary=:all: \
    --python-version "$3" "${platforms[@]}" --target "$site" "${@:4}"
}

# The target, a prefix, a version of Python, and more of conda-forge's packages.
install_python() { CONDA_SUBDIR=${conda_platform[$1]} install_from_conda_forge "$2" "python=$3" "${@:4}"; }

# The target, a prefix, and a version. That Python gets a script `run-python` in its prefix, which starts it here.
install_emulated_python() {
  # OpenBLAS must choose its own kernels there. A choice that was made for the host can crash NumPy under Wine, and on
  # aarch64 it selects the least accurate ones.
  unset OPENBLAS_CORETYPE
  if [ "$1" = windows ]; then
    install_packages wine wine64 pocl-opencl-icd
    install_python windows "$2" "$3"
    install_for_target windows "$2" "$3" pip
    # Wine 8 aborts in these two, and Python does without them.
    rm -f "$2/DLLs/_wmi.pyd"
    echo 'import _winapi; vars(_winapi).pop("CopyFile2", None)' >"$2/Lib/site-packages/wine.pth"
    # Wine's own C runtime lacks functions that NumPy needs. Python can't start on a file or a terminal of ours, but on pipes.
    # Wine may kill a process of its own that ends with PoCL's threads running, so a parent asks Windows for its status.
    # The parent also starts Wine's desktop, which would else hold open the output of whichever child first needed it.
    cat >"$2/run-python" <<END
#!/usr/bin/env bash
set -o pipefail
export WINEPREFIX="$targets/windows/wine" WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b"
export LC_ALL=C.UTF-8
parent='import ctypes, subprocess, sys; ctypes.windll.user32.GetDesktopWindow()
sys.exit(subprocess.call([sys.executable, *sys.argv[1:]]) != 0)'
{ /usr/lib/wine/wine64 "$2/python.exe" -S -c "\$parent" "\$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat
END
    [ -d "$targets/windows/wine" ] || sed '$ c /usr/lib/wine/wine64 winecfg -v win10' "$2/run-python" | bash
  else
    install_packages qemu-user
    install_python aarch64 "$2" "$3" sysroot_linux-aarch64=2.28 libstdcxx
    # It takes the script for its own program, so that its children are emulated too. On qemu's default processor,
    # NumPy's own matrix products are wrong.
    cat >"$2/bin/python-emulated" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$2/aarch64-conda-linux-gnu/sysroot" -0 "$2/bin/python-emulated" "$2/bin/python$3" "\$@"
END
    ln -s bin/python-emulated "$2/run-python"
  fi
  chmod +x "$2/run-python"
}
