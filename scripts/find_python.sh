#!/bin/sh
# Print the path of a Python of the version in .python-version. Each candidate is run, as pyenv puts
# names on PATH that fail.
version=$(cat .python-version)
for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python; do
    "$python" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null && exit 0
done
exit 1
