# Source this after `make setup`, `make demo` or `make test`: ROS 2, the built workspace and `ism` in this shell.

# bash and zsh know where this file is. Other shells must source it from the repository's root.
_ism_file=${BASH_SOURCE:-${ZSH_VERSION:+$0}}
_ism_venv="$(CDPATH='' cd -- "$(dirname -- "${_ism_file:-scripts/env.sh}")/.." && pwd -P)/.venv"
if [ ! -e "$_ism_venv/workspace/install/setup.sh" ]; then
    echo "$_ism_venv is not set up: run 'make setup' first" >&2
    unset _ism_file _ism_venv
    return 1
fi

# colcon's scripts read unset variables.
_ism_options=$-
set +u
. "$_ism_venv/bin/activate"
. "$_ism_venv/workspace/install/setup.sh"
case $_ism_options in *u*) set -u ;; esac
unset _ism_file _ism_venv _ism_options
