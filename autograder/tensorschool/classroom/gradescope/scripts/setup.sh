#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
cd /autograder
chmod 700 source
export DEBIAN_FRONTEND=noninteractive PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUTF8=1

apt-get update -qq
apt-get install -y -qq --no-install-recommends ca-certificates libseccomp2 python3-venv

# The image's Python may be too old. It only serves to fetch the instructor's from conda-forge.
tools=$(mktemp -d)
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet py-rattler==0.30.2
XDG_CACHE_HOME=$tools "$tools/bin/python" - "$(cat source/python_version)" <<'PYTHON'
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main():
    wanted = [f"python {sys.argv[1]}.*", "pip"]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, "/autograder/python", show_progress=False)

asyncio.run(main())
os._exit(0)  # the installer's threads must not outlive Python
PYTHON
rm -rf "$tools"
python=/autograder/python/bin/python

# PyPI's torch brings several GB for CUDA, so it is only the second choice.
$python -m pip install --quiet --no-deps "$(grep '^torch==' source/requirements.txt)" \
  --index-url "${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" ||
  echo "No CPU build of torch was found. PyPI's build is used."
$python -m pip install --quiet --requirement source/requirements.txt

packages=$($python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -r source/tensorschool "$packages"
$python -m compileall -q "$packages/tensorschool"

$python -P -m tensorschool.classroom.gradescope.autograder --reference
