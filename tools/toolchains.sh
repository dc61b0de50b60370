# Sourced after setup.sh: installs the vendors' compilers and headers, which only the tests use, into build/toolchains.

install_from_conda_forge() {
  local prefix=$1
  shift
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$prefix" ${CONDA_SUBDIR:+--platform "$CONDA_SUBDIR"} --override-channels -c conda-forge "$@" >/dev/null
  else
    pip install -q py-rattler
    python - "$prefix" "$@" <<'END'
import asyncio, os, sys, rattler
platform = rattler.Platform(os.environ["CONDA_SUBDIR"]) if "CONDA_SUBDIR" in os.environ else rattler.Platform.current()
solving = rattler.solve(["conda-forge"], sys.argv[2:], platforms=[platform, "noarch"], virtual_packages=rattler.VirtualPackage.detect())
asyncio.run(rattler.install(asyncio.run(solving), target_prefix=sys.argv[1], platform=platform, show_progress=False))
END
  fi
}

# Runs apt-get in the current folder on Debian 13, which is the first to have rocBLAS. The system's own lists are left alone.
# The first argument is "deb" or "deb-src".
apt_of_debian_13() {
  local mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$' || true)
  [ -n "$mirror" ] || { echo "This needs a Debian mirror among apt's sources, to $2 ${*: -1}" >&2; exit 1; }
  mkdir -p lists/partial
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
             -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" "${@:2}"
  rm -r lists
}

unpack_from_debian() (
  mkdir -p "$1" && cd "$1"
  apt_of_debian_13 deb download "${@:2}"
  for package in ./*.deb; do dpkg -x "$package" . && rm "$package"; done
)

# As its makers released it, without Debian's patches.
unpack_source_from_debian() (
  mkdir -p "$1" && cd "$1"
  apt_of_debian_13 deb-src source --download-only --tar-only "$2"
  tar -xf ./*.orig.tar.* --strip-components 1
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
