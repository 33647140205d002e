#!/usr/bin/env bash
# Installs the libraries, and ROS 2 unless one is sourced, and builds both packages. All of it goes into .venv.
# A repeated run does only what is missing. PYTHON names the interpreter. The default is the system's for a sourced
# ROS 2, and else the version in .python-version, or python3 where that is not installed.
set -euo pipefail
cd -P -- "$(dirname -- "$0")/.."

fail() {
    echo "setup: $*" >&2
    exit 1
}

# One set-up at a time.
exec 9<scripts
flock 9

if [ -e .venv/pyvenv.cfg ] && [ ! -e .venv/stamp ]; then
    echo "Moving aside a .venv that this script did not make:"
    mv -vT --backup=numbered .venv .venv-yours
fi

# colcon's scripts break on spaces and the like. In such a checkout, .venv is a link into the user's cache.
plain() { [ -z "$(printf %s "$1" | LC_ALL=C tr -d 'A-Za-z0-9_./+@-')" ]; }
venv=$PWD/.venv
if ! plain "$venv"; then
    venv=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}")/ism_perception/venv-$(pwd | sha256sum | head -c 12)
    plain "$venv" || fail "colcon cannot build in $venv; set XDG_CACHE_HOME to a path without spaces or accents"
fi
if [ "$(realpath -m .venv)" != "$venv" ]; then
    rm -rf .venv
    mkdir -p "$venv"
    [ -e .venv ] || ln -s "$venv" .venv
fi
workspace=$venv/workspace

default=python$(cat .python-version)
[ "${ROS_VERSION:-}" != 2 ] || default=/usr/bin/python3
"$default" -c '' 2>/dev/null || default=python3
# The interpreter behind any active venv, which may be the one that is about to be replaced.
python=$("${PYTHON:-$default}" -c 'import os, sys; print(os.path.realpath(sys._base_executable))')
locks=(requirements/runtime.txt requirements/dev.txt)
if [ "${ROS_VERSION:-}" = 2 ]; then
    ros="the sourced ROS 2 ${ROS_DISTRO:-}"
    venv_options=(--system-site-packages)
    case ${ROS_DISTRO:-} in
    [a-i]*) fail "ROS 2 Jazzy and Kilted are supported, but $ROS_DISTRO is sourced; source one of them, or none to get Jazzy's wheels" ;;
    esac
    "$python" -c 'import rclpy' || fail "$python cannot import rclpy from $ros; name its interpreter with PYTHON=..."
else
    ros=wheels
    venv_options=()
    locks+=(requirements/ros-wheels.txt)
    unset AMENT_PREFIX_PATH COLCON_PREFIX_PATH PYTHONPATH
    export AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
    "$python" -c 'import platform, sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15) or platform.machine() != "x86_64")' ||
        fail "the ROS 2 wheels need Python 3.12 to 3.14 on x86-64, got $("$python" -V) on $(uname -m); set PYTHON=..., or source a ROS 2"
fi

# The stamp is filled in last, so an interrupted installation starts again.
stamp=$(echo "$venv $python $ros" | cat - "${locks[@]}" | sha256sum)
if [ "$(cat "$venv/stamp" 2>/dev/null)" != "$stamp" ]; then
    command -v "${CXX:-c++}" >/dev/null || fail "found no C++ compiler; on Debian or Ubuntu: apt install build-essential"
    "$python" -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' &&
        "$python" -c 'import ensurepip' 2>/dev/null ||
        fail "$python lacks its headers or its venv module; on Debian or Ubuntu: apt install python3-dev python3-venv"

    echo "Installing the libraries into $venv (ROS 2: $ros). This happens once."
    mkdir -p "$venv"
    : >"$venv/stamp"
    find "$venv" -mindepth 1 -maxdepth 1 ! -name stamp -exec rm -rf {} +
    "$python" -m venv "${venv_options[@]}" "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps "${locks[@]/#/--requirement=}"
    if [ "$ros" = wheels ]; then
        # The wheels name include folders of the machine that built them.
        sed -i 's|"/opt/python/[^"]*"|""|' "$venv"/share/*/cmake/*_generator_pyExport.cmake
        # They also lack the script by which a workspace enters the ROS that it was built on.
        echo 'export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"' >"$venv/local_setup.sh"
    fi
    echo "$stamp" >"$venv/stamp"
fi

# Likewise, a build that did not finish is not built upon.
[ -e "$workspace/complete" ] || rm -rf "$workspace"
rm -f "$workspace/complete"
echo "Building ism_perception_msgs and ism_perception."
PATH=$venv/bin:$PATH python -m colcon --log-base "$workspace/log" build \
    --paths . ism_perception_msgs --build-base "$workspace/build" --install-base "$workspace/install" --symlink-install \
    --cmake-args --no-warn-unused-cli -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$venv/bin/python"
# A node starts seconds later if it has to compile its sources, as it does under PYTHONDONTWRITEBYTECODE.
"$venv/bin/python" -m compileall -qq ism_perception
touch "$workspace/complete"
