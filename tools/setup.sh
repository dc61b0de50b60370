# Sourced by the scripts beside it: installs what they need, and builds omnum into .venv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian packages. Elsewhere, install their like by hand.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local missing=() package sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Takes the extras to install, such as "[test]", and then CMake definitions.
install_omnum() {
  local extras=$1 python=${PYTHON:-python3} definition options=()
  shift
  install_packages g++ libsleef-dev ocl-icd-libopencl1 pocl-opencl-icd
  if ! "$python" -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
    install_packages python3-dev python3-venv
  fi
  [ -x .venv/bin/pip ] || "$python" -m venv .venv
  export PATH="$PWD/.venv/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
  # Without pip's isolation the build tools stay in place, and the next build is incremental.
  pip install -q scikit-build-core nanobind numpy ninja
  cmake --version 2>/dev/null | grep -Eq 'version (3\.(2[1-9]|[3-9][0-9])|[4-9])' || pip install -q cmake
  for definition in "$@"; do options+=("-Ccmake.define.$definition"); done
  echo "Building omnum; the first time takes a few minutes"
  pip install -q --no-build-isolation -e ".$extras" -Cbuild-dir=build/dev -Cinstall.strip=false "${options[@]}"
}
