# Sourced by tests/run. Everything but Debian's packages goes into .tools/ and node_modules/.

TOOLS=$PWD/.tools
export PATH=$TOOLS/venv/bin:$PATH:/usr/sbin:$TOOLS/conda/bin
# Holds a cargo and a rustc that can build for wasm32.
export WASM_RUST_BIN=$TOOLS/wasm-rust/bin

has() {
  command -v "$1" >/dev/null
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Each argument is PROGRAM:PACKAGE.
install_debian_packages() {
  local pair missing=()
  for pair in "$@"; do
    has "${pair%:*}" || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_from_conda_forge() {
  has micromamba || {
    echo "tests/run needs micromamba to install ${*:2}: see https://mamba.readthedocs.io" >&2
    return 1
  }
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

install_python_packages() {
  cmp -s tests/requirements.txt "$TOOLS/venv/requirements.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_debian_packages ensurepip:python3-venv
  python3 -m venv "$TOOLS/venv"
  "$TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check --requirement tests/requirements.txt
  cp tests/requirements.txt "$TOOLS/venv/"
}

install_npm_packages() {
  local lock folder
  for lock in clients/typescript/package-lock.json $(find tests -name node_modules -prune -o -name package-lock.json -print); do
    folder=$(dirname "$lock")
    # Where no prebuilt SQLite can be fetched it is compiled, which is quick without optimisation.
    [[ $folder/node_modules/.package-lock.json -nt $lock ]] ||
      CFLAGS=-O0 CXXFLAGS=-O0 npm --prefix "$folder" ci --no-audit --no-fund
  done
  # This is also the type check.
  npm --prefix clients/typescript run build
}

install_wasm_target() {
  [[ -x $WASM_RUST_BIN/cargo ]] && return
  if rustup target add wasm32-unknown-unknown 2>/dev/null; then
    ln -s "$(rustc --print sysroot)" "$TOOLS/wasm-rust"
  else
    install_from_conda_forge "$TOOLS/wasm-rust" rust=1.96 rust-std-wasm32-unknown-unknown=1.96
  fi
}

install_tools() {
  mkdir -p "$TOOLS"
  install_debian_packages redis-server:redis-server pg_createcluster:postgresql pgbouncer:pgbouncer \
    chromium:chromium curl:curl faketime:faketime git:git wrk:wrk
  [[ -x $TOOLS/conda/bin/valkey-server ]] ||
    install_from_conda_forge "$TOOLS/conda" valkey-server=9.1 docker-compose=5.5
  install_python_packages
  install_npm_packages
  install_wasm_target
}
