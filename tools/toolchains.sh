# Sourced after setup.sh: installs the vendors' compilers and headers, which only the tests use, into build/toolchains.

install_from_conda_forge() {
  local prefix=$1
  shift
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
  else
    pip install -q py-rattler
    python - "$prefix" "$@" <<'END'
import asyncio, sys, rattler
solving = rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=rattler.VirtualPackage.detect())
asyncio.run(rattler.install(asyncio.run(solving), target_prefix=sys.argv[1], show_progress=False))
END
  fi
}

# Unpacks packages of Debian 13, which is the first to have rocBLAS. The system's own lists are left alone.
unpack_from_debian() (
  local prefix=$1 mirror package
  shift
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$' || true)
  [ -n "$mirror" ] || { echo "The tests need a Debian mirror among apt's sources, for ROCm's headers" >&2; exit 1; }
  mkdir -p "$prefix/lists/partial"
  cd "$prefix"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
             -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download "$@"
  for package in ./*.deb; do dpkg -x "$package" .; done
  rm -r lists ./*.deb
)

install_toolchains() {
  local folder=$PWD/build/toolchains
  cmp -s "${BASH_SOURCE[0]}" "$folder/installed-by" && return 0
  echo "Installing NVRTC, hipRTC and the vendors' headers"
  rm -rf "$folder"
  mkdir -p "$folder"
  install_from_conda_forge "$folder/conda" hip-runtime-amd=6.3.3 cuda-version=13.2 cuda-nvrtc-dev cuda-nvdisasm \
    cuda-cudart-dev cuda-driver-dev cuda-crt libcublas-dev libcufft-dev
  ln -s conda/targets/x86_64-linux "$folder/cuda"
  unpack_from_debian "$folder/debian" libamdhip64-dev librocblas-dev libhipfft-dev libdlpack-dev
  cp "${BASH_SOURCE[0]}" "$folder/installed-by"
}
