#!/bin/sh
# Runs the pipeline in the current directory. Arguments go to `gpexp run`.
set -eu
root=$(cd "$(dirname "$0")" && pwd)
. "$root/scripts/environment.sh"
exec python -m gpexp run "$@"
