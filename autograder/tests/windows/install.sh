#!/bin/sh
# Installs Wine, and a Windows Python with tensorschool's dependencies, for `make test-windows`.
# Usage: install.sh FOLDER, from the top of the checkout. It needs x86-64 Linux and micromamba.
set -eu
folder=$1
packages=$folder/python/Lib/site-packages
linker=x86_64-w64-mingw32-ld
from_apt="wine wine64 binutils-mingw-w64-x86-64"

command -v micromamba >/dev/null || { echo "Install micromamba first." >&2; exit 1; }
if ! command -v wine >/dev/null || ! command -v $linker >/dev/null; then
    [ "$(id -u)" = 0 ] || { echo "First run: sudo apt-get install $from_apt" >&2; exit 1; }
    apt-get update
    apt-get install --yes --no-install-recommends $from_apt
fi

if [ ! -e "$folder/python/python.exe" ]; then
    micromamba create --yes --channel conda-forge --platform win-64 --prefix "$folder/python" python=3.12
fi
rm -rf "$folder/python/lib"  # laid out for Linux, and Wine would confuse it with Lib

# pip would choose dependencies for the platform that it runs on. uv can choose them for Windows.
python3 -m venv "$folder/tools"
"$folder/tools/bin/pip" install --quiet uv
"$folder/tools/bin/uv" pip install --quiet --python-platform windows --python-version 3.12 \
    --only-binary :all: --target "$packages" --constraints constraints.txt \
    --requirements pyproject.toml pip

cat >"$packages/sitecustomize.py" <<'PYTHON'
# Wine 8 lacks the calls that Python's WMI module and OpenMP's thread placement make.
import os, sys
sys.modules["_wmi"] = None
os.environ["KMP_AFFINITY"] = "disabled"
PYTHON

# Extensions written in Rust get random bytes from a DLL that Wine 8 lacks. This one forwards the call.
printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$folder/random.def"
$linker --dll --entry 0 -o "$folder/python/bcryptprimitives.dll" "$folder/random.def"
