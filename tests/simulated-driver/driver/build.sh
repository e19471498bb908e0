#!/bin/sh
# Builds the simulated driver into the folder $1, under both names by which the real one is opened,
# and the toolkit's stub into $1/stubs.
set -eu
here=$(dirname "$0")
compile="${CXX:-c++} -std=c++17 -O1 -Wall -Werror -ffp-contract=off -shared -fPIC"
$compile -Wl,-soname,libcuda.so -o "$1/libcuda.so" "$here/api.cpp"
$compile -Wl,-soname,libcuda.so.1 -o "$1/libcuda.so.1" -x c++ /dev/null
mkdir -p "$1/stubs"
$compile -Wl,-soname,libcuda.so.1 -o "$1/stubs/libcuda.so" "$here/stub.cpp"
