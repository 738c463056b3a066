#!/bin/sh
# A launcher for CMake, which has one compiler for a whole build: runs the command with Clang in that one's place.
shift
exec $(command -v ccache) clang++-19 "$@"
