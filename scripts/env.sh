# Source this after `make setup`, `make demo` or `make test`: ROS 2, the built workspace and `ism` in this shell.

_ism_venv="$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE:-$0}")/.." >/dev/null && pwd -P)/.venv"
if [ ! -e "$_ism_venv/workspace/install/setup.sh" ]; then
    echo "$_ism_venv is not set up: run 'make setup' first, then source this file from bash or zsh" >&2
    unset _ism_venv
    return 1
fi

# colcon's scripts read unset variables.
_ism_options=$-
set +u
. "$_ism_venv/bin/activate"
. "$_ism_venv/workspace/install/setup.sh"
case $_ism_options in *u*) set -u ;; esac
unset _ism_venv _ism_options
